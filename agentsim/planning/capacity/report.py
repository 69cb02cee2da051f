"""What is said of a capacity plan."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from agentsim.planning.capacity.load_curve import LoadCurve
from agentsim.planning.capacity.result import (
    BreakingPoint,
    CapacityPlan,
    LoadPoint,
    MachineAnswer,
    best_machine,
)
from agentsim.planning.capacity.sizing import Fleet
from agentsim.planning.capacity.summary import (
    buyers_summary,
    cost_figures,
    fleet_figure,
    heard_figure,
    is_dialled,
    machine_of,
    model_of,
)
from agentsim.planning.charts import breakdown_charts, range_chart, silence_charts
from agentsim.planning.report import Content, Report, money, next_command, verdict_word
from agentsim.records.journal import SCENARIO
from agentsim.reports.answer import against_limits
from agentsim.reports.blocks import Block, Command, Heading, Paragraph, Table
from agentsim.reports.pages.page import Chart, Figure
from agentsim.reports.wording import (
    NO_VALUE,
    counted,
    format_ms,
    format_seconds,
    number,
    percent,
    size,
    slo_figure,
    slo_limit,
    slo_part,
)
from agentsim.results.model import Result

_CHARTED = 2  # times the fewest calls that are too many; heavier loads would flatten the rest of a chart
_UNNAMED = ("the model", "this machine")
_LATE_SENTENCES = (
    " A sentence ends before the next is ready. Try turn_taking.shortest_sentence: 20, or a quicker engine."
)


def capacity_report(plan: CapacityPlan, folder: Path) -> Report:
    best = best_machine(plan.machines)
    # Calls that come at random wait longer than those on lines that are always busy.
    at_the_limit = (point for point in plan.points_of(best) if point.busy_lines >= best.max_calls)
    shown, spread = plan.busy_hour_run or next(at_the_limit, None), range_in_words(best, plan.ceiling)
    calls, step = max(1, best.max_calls), None
    if plan.doubt:
        step = Command(plan.doubt.sentence.removesuffix(":"), plan.doubt.command)
    elif shown:
        command = next_command("run", folder / SCENARIO, plan.profile_argument, "--concurrency", str(calls))
        step = Command(f"To look closely at {counted(calls, 'call')}", command)
    return Report(
        "Capacity plan",
        _headline(plan, best),
        _body(plan, best),
        _details(plan),
        step,
        buyers_summary(plan, shown, spread and f"Of the calls that one machine holds, {spread}."),
        _figures(plan, best, shown),
    )


def breaking_point(curve: LoadCurve) -> BreakingPoint | None:
    """Returns None if the search met no load that is too many."""
    if curve.missed <= curve.axis.loads[-1] and not curve.is_throttled:
        calls, result = int(curve.missed), curve.by_load[curve.missed].result
        missed = [name for name, check in result.slo.items() if check.verdict == "fail"]
        sentence = f"At {counted(calls, 'call')} {_why(calls, result, missed)}"
    elif curve.is_throttled:
        calls, result, missed = int(curve.ceiling) + 1, curve.by_load[max(curve.by_load)].result, []
        sentence = (
            f"Beyond {counted(calls - 1, 'call')} the machine does not keep up.{first_to_give_out(result)}"
        )
    else:
        return None
    return BreakingPoint(calls, missed, result.bottleneck, result.saturation.resource, sentence)


def first_to_give_out(result: Result) -> str:
    if not (engine := result.bottleneck):
        return ""
    if result.saturation.engine not in (engine, None):
        return f" First to give out: {engine}, to which the load adds the most time."
    resource = result.saturation.resource or engine
    if result.saturation.resource_kind in ("slots", None):
        return f" First to give out: {resource}."
    return f" First to give out: {resource.replace('its ', 'the ', 1)}, used most by {engine}."


def range_in_words(machine: MachineAnswer, ceiling: int) -> str:
    """It is empty where there is no range, or that makes no difference. The search ended at the ceiling."""
    slow, fast = machine.max_calls_range or (0, 0)
    if fast <= slow:
        return ""
    guess = f"the best guess is {_up_to(ceiling, machine.likely_calls)}"
    return f"{guess}, and the most {fast:,}" if fast < ceiling else f"{guess}, and the most is not known"


def _why(calls: int, result: Result, missed: Sequence[str]) -> str:
    if result.verdict == "does_not_fit":
        return f"memory gives out. {result.saturation.sentence}"
    how = against_limits(result, missed) or "too many turns go unanswered"
    if calls > 1 or is_dialled(result):  # whose insides are not seen
        return f"{how}.{first_to_give_out(result)}"
    why = _LATE_SENTENCES if missed == ["underrun_rate"] else ""
    parts = {name: ms for name, ms in (result.tail or result).breakdown_ms.items() if ms}
    if parts and not why:
        longest = max(parts, key=parts.__getitem__)
        part = f"{longest.replace('_', ' ')}, at {format_ms(parts[longest])}"
        why = f" The longest part of the slow turns is {part}."
    return f"{how}, so more machines will not help.{why}"


def _headline(plan: CapacityPlan, best: MachineAnswer) -> str:
    if fleet := _fleet(best):
        busy, demand, each = fleet.busy_hour, f"Carrying {counted(fleet.lines, 'call')} at once", _calls(best)
        if busy:
            demand = f"A busy hour of {counted(busy.calls, 'call')}"
            each = f"{counted(round(share), 'call')} an hour" if (share := busy.calls_per_machine) else each
        machines = counted(fleet.machines, "machine" if best.name in _UNNAMED else f"{_label(best)} machine")
        machines += f", {fleet.spares} of them spare" if fleet.spares else ""
        if fleet.cost_per_hour is not None:
            machines += f", at {money(fleet.cost_per_hour, plan.currency)} an hour"
        return f"{demand} takes {machines}. Each {_holds(best)} {each} within the SLO."
    if len(plan.machines) == 1:
        return _of_one_machine(best, plan.ceiling, dialled=any(map(is_dialled, plan.points)))
    most = max(plan.machines, key=lambda machine: machine.max_calls)
    if not most.max_calls:
        return "None of these machines is shown to hold a call within the SLO."
    said = f"{most.name} {_holds(most)} the most: {_calls(most)} within the SLO"
    if rivals := [
        rival.name
        for rival in plan.machines
        if rival is not most and (rival.gives_out is None or rival.gives_out.calls > most.max_calls)
    ]:
        said += f", though {' or '.join(rivals)} may hold as many"
    if best.sizing and (cost := best.sizing.cost_per_call_minute) is not None:
        said += f"; {best.name} costs the least, at {money(cost, plan.currency)} a call-minute"
    return f"{said}."


def _of_one_machine(machine: MachineAnswer, ceiling: int, dialled: bool) -> str:
    name = machine.name.capitalize() if machine.name in _UNNAMED else _label(machine)
    opening, words = f"{'The agent' if dialled else name} {_holds(machine)}", range_in_words(machine, ceiling)
    its_range = words and f" at the slow end of its range ({words})"
    if machine.max_calls:
        return f"{opening} {_calls(machine)} within the SLO{its_range or ', with 95% confidence'}."
    if machine.gives_out and not machine.undecided:
        why = "fit in memory" if machine.gives_out.resource == "memory" else "meet the SLO"
        return f"{opening} 0 calls{its_range}: even one does not {why}."
    likely = machine.likely_calls
    hint = f"; {counted(likely, 'call')} seemed to, in too few turns to be sure" if likely else ""
    return f"No load could be shown to meet the SLO{hint}."


def _figures(plan: CapacityPlan, best: MachineAnswer, shown: Result | None) -> Iterator[Figure]:
    if fleet := _fleet(best):
        yield fleet_figure(fleet, shown)
    else:
        who = "The agent" if shown and is_dialled(shown) else "One machine"
        yield Figure(f"{who} holds", counted(best.max_calls, "call"), machine_of(shown))
    yield from cost_figures(best.sizing, plan.currency)
    yield from heard_figure(shown)
    if best.gives_out and shown and not best.sizing:
        cause = f"limited by {model_of(shown, best.gives_out.engine)}" if best.gives_out.engine else ""
        yield Figure("Too many", counted(best.gives_out.calls, "call"), cause)


def _body(plan: CapacityPlan, best: MachineAnswer) -> Iterator[Content]:
    several = len(plan.machines) > 1
    yield from [_machines_chart(plan)] if several else silence_charts(charted(plan), plan.max_calls)
    if several or plan.sizing:
        yield Heading("What to buy" if best.sizing else "What each holds")
        yield _machines_table(plan)
        yield from map(Paragraph, filter(None, [" ".join(_table_notes(plan, best.sizing))]))
    for machine in plan.machines:
        if findings := " ".join(_findings(plan, machine)):
            yield Paragraph(f"{machine.name}: {findings}" if several else findings)
    if not several:
        yield from _runs(plan, best)


def _details(plan: CapacityPlan) -> Iterator[Content]:
    if len(plan.machines) > 1:
        yield Heading("The runs behind it")
        yield from silence_charts(charted(plan))
        for machine in plan.machines:
            yield from (Heading(machine.name), *_runs(plan, machine))
    yield from breakdown_charts(charted(plan))


def charted(plan: CapacityPlan) -> list[LoadPoint]:
    return [
        point
        for machine in plan.machines
        for point in plan.points_of(machine)
        if point.busy_lines <= (_CHARTED * machine.gives_out.calls if machine.gives_out else plan.ceiling)
    ]


def _machines_table(plan: CapacityPlan) -> Table:
    def row(machine: MachineAnswer) -> list[str]:
        ends, fleet = machine.max_calls_range, machine.sizing
        guess = _up_to(plan.ceiling, machine.likely_calls)
        costs = (fleet.cost_per_hour, fleet.cost_per_call_minute, fleet.cost_per_audio_hour) if fleet else ()
        return [
            _label(machine),
            f"{machine.max_calls:,}{'+' if machine.max_calls and not machine.gives_out else ''}",
            guess if ends or machine.likely_calls > machine.max_calls else NO_VALUE,
            _up_to(plan.ceiling, ends[1]) if ends else NO_VALUE,
            f"{fleet.machines:,}" if fleet else NO_VALUE,
            *map(money, costs or [None] * 3),
            cause(machine.gives_out) if machine.gives_out else NO_VALUE,
        ]

    def cause(point: BreakingPoint) -> str:
        if point.calls == 1 and point.resource != "memory":
            return "too slow alone"
        stages = {name: engine.stage for run in plan.points for name, engine in run.engines.items()}
        return f"{stages[name].upper()} ({name})" if (name := point.engine) else point.resource or NO_VALUE

    headers = ["machine", "calls\neach", "best\nguess", "at\nmost", "machines"]
    headers += ["cost per\nhour", "per call-\nminute", "per audio\nhour", "gives out\nfirst"]
    return Table(headers, [*map(row, plan.machines)], labels=(0, 8)).less_empty_columns()


def _table_notes(plan: CapacityPlan, fleet: Fleet | None) -> Iterator[str]:
    if any(machine.max_calls_range for machine in plan.machines):
        sources = " and ".join(dict.fromkeys(machine.source for machine in plan.machines if machine.source))
        yield f"The timings are {sources}, so they have a range."
        yield "The calls on each machine, and the fleet, are for its slow end."
    if fleet and fleet.spares:
        yield f"The machines include {counted(fleet.spares, 'spare')}."
    if fleet and (busy := fleet.busy_hour):
        yield (
            f"{counted(busy.calls, 'call')} of {format_seconds(busy.call_ms / 1000)} in the busy hour are "
            f"{busy.erlangs:,.1f} erlangs. By Erlang B, {counted(fleet.lines, 'line')} that the fleet "
            f"shares turn away {percent(busy.blocking)} of them."
        )
        if busy.lines_per_machine and len(plan.machines) == 1:
            yield f"If each machine has lines of its own, give it {busy.lines_per_machine:,}."
    if fleet and fleet.price is not None:
        when = "those of that hour" if fleet.busy_hour else "with every line busy"
        currency = plan.currency or "the currency of --price"
        yield f"Costs are {when}, in {currency}; a minute costs more in quieter hours."


def _machines_chart(plan: CapacityPlan) -> Chart:
    def row(machine: MachineAnswer) -> tuple[str, float, float, float, str]:
        fleet, note = machine.sizing, ""
        if fleet and fleet.cost_per_hour:
            note = f"{fleet.machines:,} for {money(fleet.cost_per_hour, plan.currency)} an hour"
        _, most = machine.max_calls_range or (0, machine.likely_calls)
        return _label(machine), machine.max_calls, machine.likely_calls, most, note

    caption = "The solid bar is what each is shown to hold, and the pale one is the most that it may."
    figure = range_chart([*map(row, plan.machines)], "calls at once")
    return Chart("machines", "Calls that one machine holds", caption, figure)


def _runs(plan: CapacityPlan, machine: MachineAnswer) -> Iterator[Block]:
    def row(point: LoadPoint) -> list[str]:
        if point.verdict == "does_not_fit":
            return [f"{point.busy_lines:,}", verdict_word(point), *[NO_VALUE] * (len(headers) - 2)]
        cells = [f"{point.busy_lines:,}", point.finding, f"{point.turns.scored:,}"]
        for name, check in point.slo.items():
            high = "?" if check.high is None else slo_figure(name, check.high, check.limit)
            cells += [slo_figure(name, check.value, check.limit), high]
        usage = (point.agent.cpu_cores, point.agent.peak_memory_mb) if point.agent else (None, None)
        return [*cells, number(point.load.turns_per_second), number(usage[0]), size(usage[1])]

    if points := plan.points_of(machine):
        headers = ["calls", "SLO", "turns"]
        for name, check in points[0].slo.items():
            headers += [f"{slo_part(name)}\nlimit {slo_limit(name, check.limit)}", "upper\nbound"]
        headers += ["turns/s", "agent's\ncores", "agent's\nmemory"]
        yield Table(headers, [*map(row, points)], labels=(1,)).less_empty_columns()
        if machine.max_calls_range:
            yield Paragraph("These runs are at the slow end of the range.")


def _findings(plan: CapacityPlan, machine: MachineAnswer) -> Iterator[str]:
    if machine.max_calls == plan.ceiling:
        yield f"The search ends at {counted(plan.ceiling, 'call')}; --ceiling takes it further."
    elif band := machine.undecided:
        if band.to == band.lowest:
            yield f"Undecided: {counted(band.lowest, 'call')}."
        else:
            yield f"Undecided: {band.lowest:,} {'or more' if band.to is None else f'to {band.to:,}'} calls."
        if 0 < machine.max_calls < machine.likely_calls and not machine.max_calls_range:
            yield f"The best guess is {counted(machine.likely_calls, 'call')}."
    if machine.gives_out:
        yield machine.gives_out.sentence


def _fleet(machine: MachineAnswer) -> Fleet | None:
    """Returns its sizing if a demand was sized, and not merely one full machine priced."""
    fleet = machine.sizing
    priced = fleet and not fleet.busy_hour and (fleet.machines, fleet.lines) == (1, machine.max_calls)
    return None if priced else fleet


def _label(machine: MachineAnswer) -> str:
    return f"{machine.name} x{machine.cards}" if machine.cards > 1 else machine.name


def _holds(machine: MachineAnswer) -> str:
    how = "estimated" if machine.source == "estimated" else "predicted"
    return f"is {how} to hold" if machine.basis == "predicted" else "holds"


def _calls(machine: MachineAnswer) -> str:
    return ("at least " if machine.gives_out is None else "") + counted(machine.max_calls, "call")


def _up_to(ceiling: int, calls: int) -> str:
    return f"{calls:,}{'+' if calls >= ceiling else ''}"
