"""Lists the catalogue, or one engine's times on each card, for `agentsim cards`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from agentsim.engines.interface import Duty
from agentsim.engines.modelled.spec import Hardware
from agentsim.engines.resolved import ResolvedEngine
from agentsim.errors import BadInput
from agentsim.profiles.estimates.alone import Workload, as_benchmarked, play_drifting
from agentsim.profiles.estimates.cards import all_cards, find_card
from agentsim.profiles.estimates.estimator import estimate
from agentsim.profiles.estimates.runtimes import CannotUseCard
from agentsim.profiles.schema import CostCase
from agentsim.records.facts import MemoryPool
from agentsim.reports.blocks import Answer, Block, Paragraph, Table, Warnings
from agentsim.reports.wording import NO_VALUE, counted, number, size

_ENDS: dict[str, CostCase] = {"low": "fast", "mid": "middle", "high": "slow"}


def list_cards(names: Sequence[str]) -> dict[str, Any]:
    """Lists the named cards, or with none named, all. Raises BadInput."""
    cards = dict(map(find_card, names)) or all_cards()
    return {"cards": [{"card": name, **vars(card)} for name, card in cards.items()]}


def time_cards(names: Sequence[str], entry: ResolvedEngine, workload: Workload) -> dict[str, Any]:
    """Times an engine on the named cards, or on all that can run it. Raises BadInput."""
    stage, rows, refusal = entry.stage, [], BadInput("there is no card")
    for card in dict(map(find_card, names)) or all_cards():
        try:
            rows.append(_time_card(card, entry, workload))
        except CannotUseCard as error:
            if names:
                raise
            refusal = error
    if not rows:
        raise refusal
    sizes = ("streams", "prompt_tokens", "output_tokens") if stage == "llm" else ("streams", "audio")
    return {"stage": stage, **{key: asdict(workload)[key] for key in sizes}, "cards": rows}


def _time_card(card: str, entry: ResolvedEngine, workload: Workload) -> dict[str, Any]:
    estimated = estimate(entry, card)
    spec = as_benchmarked(estimated.engine.costs, Hardware(estimated.devices))
    needs = spec.least_memory(Duty(calls=workload.streams))
    pools = [MemoryPool(name, estimated.devices[name].memory, parts) for name, parts in needs.items()]
    overfull = next((pool for pool in pools if not pool.fits), None)
    row = {
        "card": card,
        "fits": overfull is None,
        **{key: estimated.engine.describes[key] for key in ("model", "runtime", "quantisation")},
        "device": "+".join(estimated.devices),
        "memory_mb": round(sum(pool.needed for pool in pools)),
        "problem": overfull.sum_in_words if overfull else None,
        "sources": estimated.sources,
        "notes": estimated.notes,
    }
    timings = {name: play_drifting(estimated, workload, end) for name, end in _ENDS.items() if not overfull}
    for figure in ("first", "token", "request"):
        times = ((name, getattr(timing, figure)) for name, timing in timings.items())
        row[f"{figure}_ms"] = {end: round(time * 1000, 3) for end, time in times if time is not None} or None
    return row


def cards_report(summary: dict[str, Any]) -> Iterator[Block]:
    return _timings(summary) if "stage" in summary else _catalogue(summary["cards"])


def _catalogue(cards: list[dict[str, Any]]) -> Iterator[Block]:
    figures = ("memory_gb", "bandwidth_gbs", "fp16_tflops", "watts")
    rows = [[row["card"], row["title"], *(number(row[key], "{:,.0f}") for key in figures)] for row in cards]
    yield Table(["card", "title", "GB", "GB/s", "FP16 TFLOPS", "watts"], rows, labels=(0, 1))
    yield Paragraph("Give any of them to --profile. To time one engine on them, add --llm, --asr or --tts.")


def _timings(summary: dict[str, Any]) -> Iterator[Block]:
    cards, stage = summary["cards"], summary["stage"]
    work = (
        f"{summary['prompt_tokens']:,} tokens in and {summary['output_tokens']:,} out"
        if stage == "llm"
        else f"{summary['audio']:g} s of audio"
    )
    yield Answer(f"{cards[0]['model']}, estimated: {counted(summary['streams'], 'stream')}, {work}")
    first = {"asr": "", "llm": "first token, ms", "tts": "first audio, ms"}[stage]
    columns = {"first_ms": first, "token_ms": "next tokens, ms", "request_ms": "request, ms"}
    columns = {key: header for key, header in columns.items() if header}
    rows = [
        [
            row["card"],
            f"{row['runtime']} {row['quantisation']}{' on the CPU' if row['device'] == 'cpu' else ''}",
            size(row["memory_mb"]),
            *(_range(row[key]) for key in columns),
        ]
        for row in cards
    ]
    yield Table(["card", "runtime", "memory", *columns.values()], rows, labels=(0, 1)).less_empty_columns()
    yield Paragraph("Each figure is a median. The range in brackets is meant to hold 80% of real machines.")
    notes = [f"{row['card']} is too small: {row['problem']}." for row in cards if not row["fits"]]
    notes += dict.fromkeys(note for row in cards for note in row["notes"])
    if unmeasured := [row["card"] for row in cards if row["fits"] and row["sources"] < 2]:
        where = "" if 3 < len(unmeasured) == len(cards) else f" on {', '.join(unmeasured)}"
        few = "At most one" if any(row["sources"] == 1 for row in cards) else "No"
        notes.append(f"{few} published source has measured such an engine, so the range{where} is wide.")
    if notes:
        yield Warnings(notes)


def _range(figure: dict[str, float] | None) -> str:
    if figure is None:
        return NO_VALUE
    low, mid, high = (f"{time:.{1 if figure['mid'] < 20 else 0}f}" for time in figure.values())
    return f"{mid} ({low}-{high})"
