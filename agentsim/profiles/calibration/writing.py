"""Writes what calibration saw, as a profile and as a table for the terminal."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from typing import Any

from agentsim.callers.call import Speech
from agentsim.engines.hardware import describe_machine, usable_cores
from agentsim.engines.resolved import ResolvedEngine
from agentsim.errors import CannotRun
from agentsim.profiles.calibration.crowding import SHARED_BY_SERVERS, DeviceUse, device_uses, fit_crowding
from agentsim.profiles.calibration.fitting import FITTERS, Fit, range_width
from agentsim.profiles.calibration.trials import TimedEngine
from agentsim.profiles.describing import describe
from agentsim.profiles.estimates.cards import TIME_SLICED, card_named, find_card
from agentsim.profiles.schema import FORMAT
from agentsim.records.summaries import MachineSummary
from agentsim.reports.blocks import Block, Paragraph, Table, Warnings
from agentsim.reports.wording import number, percent
from agentsim.text_length import spoken_length

_COST_WORDS = {
    "fixed": "",
    "per_audio_second": "a second",
    "per_char": "a character",
    "per_prompt_token": "a prompt token",
    "per_token": "a token",
}


def build_profile(name: str, engines: dict[TimedEngine, ResolvedEngine], card: str | None) -> dict[str, Any]:
    """Builds the profile. `card` is the one that the servers run on, and by default this machine's own."""
    machine, cores = describe_machine(), usable_cores()
    for engine in engines:
        if engine.facts.stage == "tts" and not any(trial.chunks for trial in engine.timings.alone):
            raise CannotRun(f"{engine.facts.name} gave no audio for any of the scenario's sentences")
    fits = {engine: FITTERS[engine.facts.stage](engine.timings) for engine in engines}
    # On one queue, as Metal's is, a request cannot take a part of the device.
    sheet = find_card(card)[1].device if card else None
    served_on = "cuda:0" if sheet and sheet.sharing == "sliced" else None
    uses = device_uses(fits, cores, served_on)
    devices = _devices(machine, cores, uses.values())
    if sheet and served_on in devices:
        devices[served_on] = sheet.model_dump(mode="json", exclude_none=True)
    card = card or card_named(machine["gpus"][0]["name"] if machine["gpus"] else machine["cpu"])
    if card and find_card(card)[1].board_cores and "cuda:0" in devices:
        devices |= with_one_memory(devices["cpu"], devices["cuda:0"])
    return {
        "format": FORMAT,
        "name": name,
        "date": date.today().isoformat(),
        "card": card,
        "machine": machine,
        "notes": list(_notes(engines, uses)),
        "devices": devices,
        "caller_chars_per_second": _caller_pace(next(iter(engines)).speech),
        "engines": {one.facts.name: _entry(one, entry, fits[one], uses) for one, entry in engines.items()},
    }


def with_one_memory(cpu: dict[str, Any], card: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Gives a board's two devices. Its driver may report no memory for the card, which then has the CPU's."""
    host = {"kind": "cpu", "cores": cpu["cores"], "shares_memory_with": "cuda:0"}
    return {"cpu": host, "cuda:0": {"memory": cpu["memory"]} | card}


def fitted_costs(engine: TimedEngine, fit: Fit, uses: Mapping[str, DeviceUse]) -> dict[str, Any]:
    """Gives the keys of the modelled engine, the ends of its range, and the errors of its fits."""
    facts, use = engine.facts, uses[engine.facts.name]
    crowding, mix_error = fit_crowding(engine, fit, uses)
    costs: dict[str, Any] = {"stage": facts.stage, "model": facts.model, "source": "calibrated"}
    costs |= {"device": use.device, "threads": use.threads, **fit.costs, **crowding}
    if facts.stage == "llm":
        costs["batching"] = not facts.server
    elif not facts.server:
        costs["slots"] = facts.slots
    width = range_width(engine.timings.rounds, fit, mix_error or 0.0)
    return {
        "costs": costs,
        "fast": {"scale": round(math.exp(-width), 3)},
        "slow": {"scale": round(math.exp(width), 3)},
        "fit_error": fit.errors | ({} if mix_error is None else {"mixes": mix_error}),
    }


def _entry(
    engine: TimedEngine, entry: ResolvedEngine, fit: Fit, uses: Mapping[str, DeviceUse]
) -> dict[str, Any]:
    facts, timings = engine.facts, engine.timings
    fitted, cache = fitted_costs(engine, fit, uses), 0.0
    if timings.memory_per_token_mb:
        context = entry.checked_settings["context"]
        per_token = f"{timings.memory_per_token_mb * 1000:.1f}kB"
        fitted["costs"] |= {"context": context, "memory_per_token": per_token}
        cache = timings.memory_per_token_mb * context * (facts.slots or 1)
    fitted["costs"]["memory"] = f"{max(0.0, timings.memory_mb - cache):.0f}MB"
    at_once = max([*timings.batches, *(mix.loops[facts.name] for mix in timings.mixes)], default=1)
    at_once *= facts.replicas if timings.batches else 1
    return {
        "describes": describe(entry, None),
        **fitted,
        "most_work": round(max(trial.timing.work for trial in timings.alone), 1),
        # A stream is open for all of its speech, so their number says nothing of the work at once.
        "most_at_once": None if "streaming" in fit.costs else at_once,
        "trials": len(timings.alone) + len(timings.live) + sum(len(mix.trials) for mix in timings.mixes),
        "versions": facts.versions,
    }


def _notes(engines: Iterable[TimedEngine], uses: Mapping[str, DeviceUse]) -> Iterator[str]:
    if apart := [name for name, use in uses.items() if use.device == f"{name}-server"]:
        yield f"{', '.join(apart)}: calibrated from outside, each as if its server had hardware to itself."
    for engine in engines:
        reported = any(trial.timing.prompt_tokens for trial in engine.timings.alone)
        if engine.facts.stage == "llm" and not reported:
            yield (
                f"{engine.facts.name} did not report its cached tokens, so calibration counted the new ones "
                "itself. For exact counts, start vLLM with --enable-prompt-tokens-details, or SGLang with "
                "--enable-cache-report."
            )


def _devices(machine: MachineSummary, cores: float, uses: Iterable[DeviceUse]) -> dict[str, dict[str, Any]]:
    devices: dict[str, dict[str, Any]] = {
        "cpu": {"kind": "cpu", "cores": cores, "memory": f"{machine['memory_mb']:.0f}MB"}
    }
    cards = {f"cuda:{number}": card["memory_mb"] for number, card in enumerate(machine["gpus"])}
    for use in uses:
        if use.device.endswith("-server") or use.device == SHARED_BY_SERVERS:
            devices[use.device] = {"kind": "cpu", "cores": use.cores}
        elif use.device.startswith("cuda"):
            memory = {"memory": f"{cards[use.device]:.0f}MB"} if cards.get(use.device) else {}
            devices[use.device] = {"kind": "gpu", **TIME_SLICED, **memory}
        elif use.device != "cpu":
            devices[use.device] = {"kind": "gpu", "sharing": "serial", "shares_memory_with": "cpu"}
    return devices


def _caller_pace(speech: Speech) -> float | None:
    """Measures how fast the callers spoke, so that a prediction's turns come as often as a run's."""
    spoken = {line: audio for line, audio in speech.items() if audio.rate and not line.recording}
    seconds = sum(audio.seconds for audio in spoken.values())
    return round(max(1.0, sum(spoken_length(line.text) for line in spoken) / seconds), 2) if seconds else None


def profile_report(profile: Mapping[str, Any]) -> Iterator[Block]:
    rows = []
    for name, engine in profile["engines"].items():
        costs, errors = engine["costs"], engine["fit_error"]
        terms = (f"{costs[key]} {per}".strip() for key, per in _COST_WORDS.items() if key in costs)
        rows.append(
            [
                name,
                " + ".join(terms),
                f"{engine['fast']['scale'] - 1:+.0%} to {engine['slow']['scale'] - 1:+.0%}",
                number(max(costs.get("crowding", {}).values(), default=None), "{:.2f}x"),
                costs["memory"],
                percent(errors["alone"]),
                percent(errors.get("mixes")),
            ]
        )
    headers = ["engine", "cost alone", "range", "worst\ncrowding", "memory", "fit error\nalone", "in mixes"]
    yield Table(headers, rows, labels=(0, 1))
    yield Paragraph(
        "The range allows for the machine's drift and the fit's error. Verdicts follow its slow end."
    )
    if profile["notes"]:
        yield Warnings(profile["notes"])
