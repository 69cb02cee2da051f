"""Where a report's numbers came from."""

import re
from collections.abc import Iterator, Sequence

from agentsim.records.facts import model_names
from agentsim.records.summaries import MachineSummary
from agentsim.reports.wording import counted, in_a_list, size
from agentsim.results.model import Result
from agentsim.scenarios.units import parse_duration
from agentsim.secrets import conceal

_AT_THE_SERVER = "With no preset, the silence is the server's."
_BESIDE = "The framework would take its CPU from these engines too. A prediction plays that."
_TOY = {"llm": re.compile(r"\b(\d{2,3}m|0\.\d+b)\b", re.I), "asr": re.compile(r"\btiny\b", re.I)}


def provenance(results: Sequence[Result]) -> str:
    return " ".join(dict.fromkeys([*map(origin, results), *filter(None, map(scope, results))]))


def scope(result: Result) -> str:
    """Says what a pipeline's silence leaves out of the caller's. A dialled agent's leaves out nothing."""
    rules, engines = result.scenario.get("turn_taking", {}), result.engines.values()
    if result.imported or not engines:
        return ""
    if not (rules.get("preset") or parse_duration(rules.get("transport", "0s"))):
        return _AT_THE_SERVER
    return _BESIDE if any(not (engine.is_modelled or engine.server) for engine in engines) else ""


def toy_sized(results: Sequence[Result]) -> str:
    """Warns of an LLM under a billion parameters and a tiny ASR, which flatter the figures."""
    toys = {
        name: None
        for result in results
        if not result.imported
        for key, name in engine_names(result).items()
        if (sign := _TOY.get(result.engines[key].stage)) and sign.search(result.engines[key].model or "")
    }
    verb = "is" if len(toys) == 1 else "are"
    return f"{in_a_list([*toys])} {verb} toy-sized; production models are slower." if toys else ""


def engine_names(result: Result) -> dict[str, str]:
    """Names each engine's model, by its key in the scenario. Piper's is a voice, which says less."""
    engines = result.engines.items()
    return model_names({key: "Piper" if engine.kind == "piper" else engine.model for key, engine in engines})


def facts(results: Sequence[Result]) -> list[tuple[str, str]]:
    """Lists what is needed to repeat the runs, each fact once however many share it."""
    found: dict[str, dict[str, None]] = {}
    for result in results:
        for name, fact in _facts(result):
            found.setdefault(name, {})[fact] = None
    return [(name, "; ".join(alike)) for name, alike in found.items()]


def origin(result: Result) -> str:
    if result.basis == "imported":
        return "Imported from production logs."
    if result.profile and not result.profile.get("engines"):
        unused = result.profile.get("name")
        return f"Predicted from the scenario's own delays and costs. The profile {unused} timed no stage."
    if result.profile:
        sources = {engine.source: None for engine in result.engines.values() if engine.source != "assumed"}
        timings = f", whose timings are {' and '.join(sources)}" if sources else ""
        return f"Predicted from the profile {result.profile.get('name')}{timings}."
    if not result.machine:
        return "Predicted from the scenario's own cost models, not measured."
    if result.basis == "mixed":
        return f"Measured in part, on {machine_in_words(result.machine)}; some engines were modelled."
    if all(engine.server for engine in result.engines.values()):
        what = "servers" if result.engines else "a running agent"
        return f"Measured against {what}, from {machine_in_words(result.machine)}."
    return f"Measured on {machine_in_words(result.machine)}."


def machine_in_words(machine: MachineSummary) -> str:
    parts = [counted(machine["cores"], "core"), size(machine["memory_mb"])]
    return f"{machine['cpu']} ({', '.join([*parts, *(gpu['name'] for gpu in machine['gpus'])])})"


def _facts(result: Result) -> Iterator[tuple[str, str]]:
    if profile := result.profile:
        described = (profile.get("machine") or {}).get("description")
        yield "Profile", f"{profile.get('name')}" + (f" ({described})" if described else "")
    if agent := result.scenario.get("agent"):
        yield "Dialled", f"{conceal(agent['url'], 'url')} ({agent['kind']})"
    if machine := result.machine:
        yield "Machine", f"{machine_in_words(machine)}, {machine['os']}"
    for name, engine in result.engines.items():
        made_of = "" if result.imported else f" ({engine.model or engine.kind}, {engine.source})"
        yield engine.stage.upper(), name + made_of
    if not result.imported:
        yield "Seed", str(result.scenario.get("seed"))
    if result.date:
        yield "Date", result.date[:10]
    yield "Made by", f"agentsim {result.versions.get('agentsim')}"
