"""Makes a profile from benchmarks that the user has, for `calibrate --from`. Nothing is measured."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from agentsim.engines.hardware import usable_cores
from agentsim.engines.resolved import ResolvedEngine, engine_refs, resolve
from agentsim.errors import BadInput
from agentsim.profiles.calibration.correcting import CostVectors, correct
from agentsim.profiles.describing import describe, with_settings
from agentsim.profiles.estimates.cards import card_named
from agentsim.profiles.estimates.deployments import model_identity
from agentsim.profiles.estimates.estimator import card_profile
from agentsim.profiles.estimates.llm_shapes import llm_key
from agentsim.profiles.estimates.quantisation import QUANTISATIONS, quantisation_in, quantisation_named
from agentsim.profiles.estimates.runtimes import LOCAL_KINDS, CannotUseCard, runtime_named
from agentsim.profiles.estimates.speech_models import speech_key
from agentsim.profiles.matching import call_tokens, match_engines
from agentsim.profiles.schema import Profile, ProfiledEngine
from agentsim.readers.benchmarks import BenchmarkRow, read_benchmark
from agentsim.readers.text import plain_name
from agentsim.reports.blocks import Block, Paragraph, Table, Warnings
from agentsim.reports.wording import format_ms, in_a_list, number
from agentsim.scenarios.schema import Device, Scenario
from agentsim.scenarios.units import format_duration, parse_duration

_MOST_FAILED = 0.02
_STREAMS_BELOW = 0.9  # a voice streams if its first audio comes within this share of its time


@dataclass
class EngineToFit:
    entry: ResolvedEngine
    estimate: ProfiledEngine
    devices: dict[str, Device]
    context: int
    rows: list[BenchmarkRow]


def calibrate_from(
    scenarios: Sequence[Scenario], paths: Sequence[Path], name: str, card: str | None
) -> tuple[Profile, dict[str, EngineToFit]]:
    """Gives the profile, and what its engines were fitted to. With no card, all are on the CPU."""
    files = [read_benchmark(path) for path in dict.fromkeys(paths)]
    card = card or next(filter(None, (_card(row) for rows in files for row in rows)), None)
    profile = card_profile(card or "l4")  # with no card, only the estimate of its host is used
    engines = {fit.entry.name: fit for scenario in scenarios for fit in _estimates(scenario, profile, card)}
    notes = [note for rows in files for note in _share_out(rows, [*engines.values()], card)]
    profiled, devices = {}, profile.devices
    for key, fit in engines.items():
        if fit.rows or not card:
            known = {"describes": describe(fit.entry, None), "tools": sorted({row.tool for row in fit.rows})}
            engine = _corrected(fit, notes) if fit.rows else fit.estimate
            profiled[key], devices = engine.model_copy(update=known), fit.devices | devices
    keys = {"name": name, "date": date.today().isoformat(), "notes": notes, "devices": devices}
    if not card:
        host = devices["cpu"].model_copy(update={"cores": usable_cores()})
        keys |= {"machine": {"description": "a CPU with no card"}, "devices": {"cpu": host}}
    return profile.model_copy(update=keys | {"card": card and profile.card, "engines": profiled}), engines


def _estimates(scenario: Scenario, machine: Profile, card: str | None) -> Iterator[EngineToFit]:
    entries = [entry for ref in engine_refs(scenario) if not (entry := resolve(scenario, ref)).is_modelled]
    on_cpu = {entry.name: {"device": "cpu"} for entry in entries if not card}
    try:
        if not card and any(entry.settings.get("device", "auto") not in ("auto", "cpu") for entry in entries):
            raise CannotUseCard("the scenario puts an engine on a card")
        matches = match_engines(with_settings(scenario, on_cpu, "--from"), machine)
    except CannotUseCard as error:
        raise error if card else BadInput(f"{error}. If it ran on a card, name that with --card") from None
    for entry in entries:
        match = matches[entry.name]
        yield EngineToFit(entry, match.profiled, match.devices, call_tokens(scenario), [])


def _corrected(fit: EngineToFit, notes: list[str]) -> ProfiledEngine:
    name, written, model = fit.entry.name, fit.rows, CostVectors(fit.estimate)
    start = fit.estimate.model_copy(update={"costs": fit.estimate.costs | _observed(fit)})
    engine, fit.rows = correct(start, written, fit.context)
    if fit.rows != written:
        notes.append(
            f"{name}'s prompts were too quick to have been read, so they were taken for cache hits, and "
            "their cost is still an estimate. Benchmark it with the prefix cache off."
        )
    quickest = min((row.seconds or 0) / model.seconds(row, "fast") for row in fit.rows)
    if quickest < 0.8 and "cpu" not in fit.devices:
        notes.append(
            f"{name}'s benchmark took {quickest:.0%} of the estimate's least time. Check that it ran "
            "on this card, in this number format, and with no more cards or replicas than the scenario's."
        )
    return engine


def _share_out(rows: list[BenchmarkRow], engines: list[EngineToFit], card: str | None) -> Iterator[str]:
    """Gives a file's rows to their engines, and says what was left out. Raises BadInput if all was."""
    problems, path = [], rows[0].path
    for row in rows:
        staged = [fit for fit in engines if fit.entry.stage == row.stage]
        has = ", ".join(f"{fit.entry.name} is {fit.estimate.describes['model']}" for fit in staged)
        other = f"is a benchmark of {row.model}, and in the scenario {has or f'no {row.stage} is estimated'}"
        found = [(_problem(row, fit, card), fit) for fit in staged if _is_of(row, fit)]
        if suited := [fit for problem, fit in found if not problem]:
            suited[0].rows.append(row)
        else:
            problems.append(found[0][0] if found else other)
    if len(problems) == len(rows):
        raise BadInput(f"{path}: {problems[0]}")
    if problems:
        yield f"{path.name} had {len(problems)} of its {len(rows)} rows left out. The first {problems[0]}."
    if not rows[0].model:
        yield f"{path.name} does not name its model, and was taken to be of the scenario's."


def _is_of(row: BenchmarkRow, fit: EngineToFit) -> bool:
    model = fit.estimate.describes["model"]
    if row.stage == "llm":  # llama.cpp's downloads have their repository in front of their name
        names = model, model_identity(fit.entry).model or model
        return not row.model or llm_key(row.model).endswith(tuple(map(llm_key, names)))
    known = speech_key(LOCAL_KINDS.get(row.kind, {}).get("model") or row.model.replace("_", "-"), "tts")
    named = known == speech_key(model, "tts") if known else row.model == plain_name(fit.entry.name)
    return named and row.kind != "modelled"


def _card(row: BenchmarkRow) -> str | None:
    """Names the card that a row says it ran on."""
    return (card_named(row.card) or row.card or None) if row.device not in ("", "cpu", "0") else None


def _problem(row: BenchmarkRow, fit: EngineToFit, card: str | None) -> str:
    """Says why a row of the engine's model cannot correct it, if it cannot."""
    completed, name = row.completed or 0, fit.entry.name
    if row.sent and completed < (1 - _MOST_FAILED) * row.sent:
        return f"has {1 - completed / row.sent:.0%} failed requests, which flatter the rest; repeat it"
    if (row.unfinished or 0) > completed:
        return "ended before most of its requests did; run it for longer"
    if not row.seconds or row.prompt is None or (row.serves and not (row.output and row.throughput)):
        return "lacks its times or its lengths; run it with streaming on"
    ran_on, wanted = _card(row), None if fit.estimate.costs["device"] == ["cpu"] else card
    if row.device and ran_on != wanted:
        fix = f"use --card {ran_on}" if ran_on else f"add --set engines.{name}.device=cpu"
        return f"ran on {ran_on or 'the CPU'}, and {name} is on {wanted or 'the CPU'}; {fix}"
    own = {"dp_size": 1} | describe(fit.entry, None) | fit.estimate.describes
    own["kv_cache_dtype"] = str(own.get("kv_cache_dtype", "auto")).replace("auto", "f16")
    stated = {key: value for key, value in row.settings.items() if value not in ("", "auto")}
    stated |= {key: value for key, value in LOCAL_KINDS.get(row.kind, {}).items() if key == "runtime"}
    if packed := quantisation_in(stated.pop("quantisation", "")) or quantisation_in(row.model):
        stated["quantisation"] = packed
    for key, value in stated.items():
        if key in own and _meaning(value) != _meaning(own[key]):
            fix = f"; if the scenario is wrong, add --set engines.{name}.{key}={value}"
            return f"has {key} {value}, and {name} has {own[key]}{fix * (key in fit.entry.checked_settings)}"
    if not 0.001 < row.seconds / CostVectors(fit.estimate).seconds(row, "middle") < 1000:
        return "has times that are over a thousandfold from the estimate; check their units"
    return ""


def _meaning(setting: Any) -> object:
    """Makes equal the spellings of one runtime, and number formats that cost the same."""
    text = re.sub(r"_e\dm\d$", "", str(setting))
    return runtime_named(text) or QUANTISATIONS.get(quantisation_named(text) or "") or text


def _observed(fit: EngineToFit) -> dict[str, Any]:
    """Gives the keys that the rows show outright: the threads on a CPU, and how a voice speaks."""
    costs, rows, keys = fit.estimate.costs, fit.rows, dict[str, Any]()
    if costs["device"] == ["cpu"] and (threads := rows[0].settings.get("threads", "")).isdecimal():
        keys["threads"] = max(1, int(threads))
    if fit.entry.stage == "llm" and fit.entry.is_server:  # in a run it is sent the script, not its own words
        keys["caches_reply"] = False
    if fit.entry.stage == "tts":
        long = [row for row in rows if (row.output or 0) > 2 * parse_duration(costs.get("chunk") or 0)]
        if any((row.first or 0) > _STREAMS_BELOW * (row.whole or 0) for row in long):
            keys["chunk"] = None
        keys["leading_silence"] = format_duration(quiet := round(max(row.quiet or 0 for row in rows), 3))
        padding = quiet + parse_duration(costs.get("trailing_silence") or 0)
        spoken = sum(max(0.1, (row.output or 0) - padding) for row in rows)
        keys["chars_per_second"] = round(sum(row.prompt or 1 for row in rows) / spoken, 2)
    return keys


def fitted_report(profile: Profile, engines: Mapping[str, EngineToFit]) -> Iterator[Block]:
    """Sets the time of each benchmark's request beside the estimate's range, and the profile's."""

    def span(engine: ProfiledEngine, row: BenchmarkRow) -> str:
        fast, slow = CostVectors(engine).seconds(row, "fast"), CostVectors(engine).seconds(row, "slow")
        return f"{format_ms(1000 * fast)} to {format_ms(1000 * slow)}"

    for name, fit in engines.items():
        costs = fit.estimate.costs
        where = "the CPU" if "cpu" in fit.devices else f"{len(fit.devices)} x {profile.card}"
        if not fit.rows:
            yield Paragraph(f"{name} has no benchmark, and is estimated on {where}.")
            continue
        fitted = profile.engines[name]
        yield Paragraph(f"{name} was fitted to {in_a_list(fitted.tools)}, as {costs['model']}, on {where}.")
        sizes = ["tokens in", "cached", "out"] if fit.entry.stage == "llm" else ["characters", "", "seconds"]
        rows = [
            [
                *(number(size, "{:,.0f}") for size in (row.at_once, row.prompt, row.cached, row.output)),
                *(format_ms(1000 * (row.seconds or 0)), span(fit.estimate, row), span(fitted, row)),
            ]
            for row in fit.rows
        ]
        yield Table(["at once", *sizes, "took", "estimate", "fitted"], rows, ()).less_empty_columns()
    if profile.notes:
        yield Warnings(profile.notes)
