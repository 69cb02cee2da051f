"""What a plan for hardware tells its buyer first: what callers hear, how sure that is, what was assumed."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Self

from agentsim.planning.plan import Plan
from agentsim.planning.points import in_a_list, money, monthly
from agentsim.records.warnings import RunWarning
from agentsim.reports.answer import lost_calls
from agentsim.reports.blocks import Answer, Block, Heading, Paragraph, Table, Warnings
from agentsim.reports.pages.page import Figure, Page
from agentsim.reports.provenance import machine_in_words
from agentsim.reports.wording import counted, duration, length, percent, silence, slo_figure, slo_limit
from agentsim.results.model import Result, TopUncertainty
from agentsim.scenarios.schema import Scenario
from agentsim.text_length import split_tokens

_LETTERS_A_TOKEN = 8
_MOST_KINDS = 4
# Like any warning that bars a pass, these bear on the answer itself. The other notes are for engineers.
_PRESSING = {
    "budget_spent",
    "interrupted",
    "run_failed",
    "search_cut_short",
    "engines_left_out",
    "not_sized",
    "no_slo",
    "not_confirmed",
    "other_machine",
    "server_points_reused",
}
_SOURCES = {  # the weakest first
    "estimated": "Estimated from the card's data sheet, and not measured.",
    "published": "Predicted from published timings of single requests, and not measured.",
    "calibrated": "Predicted from timings that were measured on such a machine.",
}


@dataclass(frozen=True)
class Assumed:
    """What the calls were like, without their words."""

    prompt_tokens: int
    turns_per_call: float
    kinds: dict[str, float]  # each one's share of the calls
    tool_share: float  # of the turns
    tool_ms: int | None  # typically
    filler: bool
    sized_call_ms: int | None = None  # the length that a busy hour's calls were taken to have instead

    @classmethod
    def of(cls, scenario: Scenario, call_seconds: float | None = None) -> Self:
        dialogues, rules = scenario.calls.dialogues, scenario.turn_taking.tool_calls
        turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        chances = [
            1 if turn.tool is not None else rules.share if turn.calls_tool is None else turn.calls_tool
            for turn in turns
        ]
        delays = [rules.delay.median if turn.tool is None else turn.tool for turn in turns]
        kinds = Counter(dialogue.kind for dialogue in dialogues if dialogue.kind)
        return cls(
            len(split_tokens(scenario.calls.system_prompt, _LETTERS_A_TOKEN)),
            round(len(turns) / len(dialogues), 1),
            {kind: round(count / len(dialogues), 3) for kind, count in kinds.most_common()},
            round(fmean(chances), 3),
            round(1000 * fmean(delays, chances)) if any(chances) else None,
            bool(any(chances) and rules.filler),
            round(1000 * call_seconds) if call_seconds else None,
        )

    def in_words(self, result: Result) -> str:
        """The calls are as long as they were in that run. A dialled agent has its own prompt and tools."""
        calls, load = f"Calls of {counted(self.turns_per_call, 'turn')}", result.load
        if load.mean_calls and load.turns_per_second and result.verdict == "pass":
            calls += f" in about {length(self.turns_per_call * load.mean_calls / load.turns_per_second)}"
        if 1 < len(self.kinds) <= _MOST_KINDS:
            calls += f" ({', '.join(f'{percent(share)} {kind}' for kind, share in self.kinds.items())})"
        sized = (
            f" The fleet is sized for calls of {length(self.sized_call_ms / 1000)}."
            if self.sized_call_ms
            else ""
        )
        if is_dialled(result):
            return f"{calls}.{sized}"
        rounded = float(f"{self.prompt_tokens:.2g}")
        prompt = f"a prompt of about {counted(rounded, 'token')}" if rounded else "no system prompt"
        tools = "no tools"
        if self.tool_ms is not None:
            tools = f"a tool that takes {duration(self.tool_ms)} on {percent(self.tool_share)} of turns"
            tools += ", with a filler" if self.filler else ", with no filler"
        return f"{calls}, {prompt}, and {tools}.{sized}"


@dataclass(frozen=True, kw_only=True)
class HardwarePlan(Plan):
    assumed: Assumed | None = None
    doubt: TopUncertainty | None = None  # where the timings have a range
    profile_argument: str | None = None  # what --profile takes for the machine of the answer

    @property
    @abstractmethod
    def shown(self) -> Result | None:
        """The run that the answer rests on."""

    def margin(self) -> str:
        """What else is known of how sure the answer is."""
        return ""

    def summary(self) -> Iterator[tuple[str, str]]:
        if not (result := self.shown):
            return
        dialled = is_dialled(result)
        if result.turns.scored:
            yield "Callers hear", _heard(result)
        yield "How sure", " ".join(filter(None, [_basis(result), self._confidence(result), self.margin()]))
        if models := [model_of(result, name) for name, one in result.engines.items() if one.model]:
            yield "Models", f"{in_a_list(models)}."
        if self.assumed:
            yield "Assumed", self.assumed.in_words(result)
        if dialled:
            yield "Counted", "The whole agent behind that address, with any service that it calls."
        else:
            yield "Not counted", "The CPU that your agent framework, voice detection and telephony need."

    def blocks(self, folder: Path = Path()) -> Iterator[Block]:
        yield Answer(self.answer)
        yield from map(Paragraph, filter(None, [self.note]))
        if pressing := self._messages(pressing=True):
            yield Warnings(pressing)
        if rows := [*self.summary()]:
            yield Table(["", ""], rows, labels=(0, 1))
        yield from filter(None, [self.next_step(folder)])
        yield from self.details()
        yield from self._notes()

    def page(self) -> Page:
        page, step = super().page(), self.next_step(Path())
        closing: list[Block] = [Heading("What to do next"), step] if step else []
        body = [*page.body, *closing, *self._notes()]
        summary = [*self.summary()]
        return replace(
            page, provenance="", summary=summary, warnings=self._messages(pressing=True), body=body
        )

    def money(self, amount: float | None) -> str:
        return money(amount, self.currency)

    def fleet_figure(self, machines: int, spares: int) -> Figure:
        notes = [machine_of(self.shown) if self.shown else "", f"{spares:,} of them spare" if spares else ""]
        return Figure("Machines to buy", f"{machines:,}", "; ".join(filter(None, notes)))

    def cost_figures(self, per_hour: float | None) -> Iterator[Figure]:
        if per_hour is not None:
            yield Figure("Cost an hour", self.money(per_hour), "in all")
            yield Figure("Cost a month", monthly(per_hour, self.currency), "running day and night")

    def heard_figure(self) -> Iterator[Figure]:
        if (result := self.shown) and result.turns.scored:
            slowest = result.ends.slow if result.ends else result
            percentile = _percentile(result)
            note = f"or sooner, for {percentile[1:]}% of replies"
            yield Figure("The agent speaks in", silence(slowest.silence_ms[percentile]), note)

    def _confidence(self, result: Result) -> str:
        ranged = any(one.get("slow") for one in (result.profile or {}).get("engines", {}).values())
        if result.verdict != "pass":
            alone = ranged and result.turns.scored and not result.ends
            return "These figures are for a machine at the slow end of the range." if alone else ""
        who = "Even a machine at the slow end of the range" if ranged else "It"
        return f"{who} met the limits in {counted(result.turns.scored, 'turn')}, with 95% confidence."

    def _notes(self) -> Iterator[Block]:
        if notes := self._messages(pressing=False):
            yield from (Heading("Engineering notes"), Warnings(notes))

    def _messages(self, pressing: bool) -> list[str]:
        return [one.message for one in self.warnings if _is_pressing(one) == pressing]


def is_dialled(result: Result) -> bool:
    return "agent" in result.scenario


def model_of(result: Result, engine: str) -> str:
    """What a scenario calls an engine, such as `voice`, may mean nothing to a reader."""
    return (one.model if (one := result.engines.get(engine)) else None) or engine


def machine_of(result: Result) -> str:
    """Empty for a scenario's own cost models."""
    if result.profile:
        return str((result.profile.get("machine") or {}).get("description") or "")
    return machine_in_words(result.machine) if result.machine and not is_dialled(result) else ""


def _is_pressing(warning: RunWarning) -> bool:
    return warning.effect != "note" or warning.code in _PRESSING


def _percentile(result: Result) -> str:
    limited = [key.removeprefix("silence_") for key in result.slo if key.startswith("silence_")]
    return max(limited, default="p95")


def _heard(result: Result) -> str:
    percentile = _percentile(result)
    key, figure = f"silence_{percentile}", result.silence_ms[percentile]
    if figure is None:
        return f"{percent(1 - result.turns.answered / result.turns.scored)} of turns get no reply."
    limit = result.slo[key].limit if key in result.slo else None
    notes = [] if limit is None else [f"the limit is {slo_limit(key, limit)}"]
    if result.ends:
        notes.insert(0, f"{slo_figure(key, result.ends.slow.silence_ms[percentile], limit)} at the slow end")
    said = "Half of the replies begin within "
    if percentile != "p50":
        said += f"{duration(result.silence_ms.p50)}, and {percentile[1:]}% within "
    said += slo_figure(key, figure, limit)
    said += f" ({'; '.join(notes)})" if notes else ""
    said += f"{lost_calls(result)}."
    if (answers := result.answer_ms) and answers.p95 != result.silence_ms.p95:
        said += f" Not counting the filler, 95% begin within {silence(answers.p95)}."
    if result.underrun_rate:
        said += f" {percent(result.underrun_rate)} have a gap in them."
    return said


def _basis(result: Result) -> str:
    if is_dialled(result):
        return "Measured by dialling the running agent."
    if result.basis != "predicted":
        part = " Some of the engines were modelled." if result.basis == "mixed" else ""
        return f"Measured on {machine_of(result) or 'this machine'}.{part}"
    sources = {engine.source for engine in result.engines.values()}
    assumed = "Predicted from assumed timings, and not measured."
    return next((words for source, words in _SOURCES.items() if source in sources), assumed)
