"""How two saved runs were not alike, which may explain a difference better than the change under test."""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from agentsim.records.journal import SCENARIO
from agentsim.records.warnings import RunWarning, warn
from agentsim.reports.diff.regression import SavedRun
from agentsim.reports.wording import NO_VALUE
from agentsim.results.model import Result
from agentsim.scenarios.schema import WORDS, without_words

_THE_CALLS = ("seed", "language", "load", "calls")  # the scenario's keys that say who calls, and when
_UNLIKE = {
    "different_basis": "they were not made in the same way",
    "different_machines": "they are of different machines",
    "different_calls": "they played different calls",
}
_MOST_NAMED = 4
_MOST_CHARACTERS = 40


def why_unlike(base: SavedRun, new: SavedRun, may_differ: Collection[str] = ()) -> str | None:
    """Words the first mismatch, which keeps a gate from passing."""
    return next((_UNLIKE[warning.code] for warning in mismatches(base, new, may_differ)), None)


def mismatches(base: SavedRun, new: SavedRun, may_differ: Collection[str] = ()) -> Iterator[RunWarning]:
    """Warns of each way in which two runs differ, apart from the dotted keys in `may_differ`."""
    both = {"base": base.label, "new": new.label}
    if base.basis != new.basis:
        yield warn("different_basis", base_basis=base.basis, new_basis=new.basis, **both)
    elif differing := _differences([_hardware(base), _hardware(new)]):
        yield warn("different_machines", differences=_listed(differing), **both)
    settings = [without_words(run.scenario) for run in (base, new)]
    differing = _differences([{key: written.get(key) for key in _THE_CALLS} for written in settings])
    # The ramp ends before the scoring, and by default it follows the agent's own speed.
    differing = {key: values for key, values in differing.items() if key not in ("load.ramp", *may_differ)}
    keys = [key for key in WORDS["calls"] if f"calls.{key}" not in may_differ]
    if None not in (words := [_words(base, keys), _words(new, keys)]) and words[0] != words[1]:
        differing["the dialogues or prompts"] = ["", ""]
    if differing:
        yield warn("different_calls", differences=_listed(differing), **both)


def changed_settings(results: Sequence[Result]) -> dict[str, list[str]]:
    """Gives each run's value of every setting that differs, by its dotted key."""
    return _differences([without_words(result.scenario) for result in results])


def _words(run: SavedRun, keys: list[str]) -> list[Any] | None:
    """Reads a run's dialogues and prompts from its folder, or from an older result that holds them."""
    try:
        calls = json.loads(Path(run.folder, SCENARIO).read_bytes())["calls"]
    except (OSError, ValueError, LookupError, TypeError):
        calls = run.scenario.get("calls", {})
    return [calls.get(key) for key in keys] if "dialogues" in calls else None


def _hardware(result: Result) -> dict[str, Any]:
    """Describes a run's hardware, without what a routine update changes."""
    machine, profile = result.machine or {}, result.profile or {}
    return {
        **{key: machine.get(key) for key in ("cpu", "cores")},
        "memory": f"{machine['memory_mb'] / 1000:.0f} GB" if machine else None,
        "gpus": ", ".join(gpu["name"] for gpu in machine.get("gpus", ())) or None,
        "profile": profile.get("name"),
        "devices": result.scenario.get("devices") or None,
    }


def _differences(trees: Sequence[Any], key: str = "") -> dict[str, list[str]]:
    if all(tree == trees[0] for tree in trees):
        return {}
    if not all(isinstance(tree, dict | None) for tree in trees):
        return {key: [*map(_brief, trees)]}
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for tree in trees for name in tree or ()):
        found |= _differences([(tree or {}).get(name) for tree in trees], f"{key}.{name}" if key else name)
    return found


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return f"a list of {len(value):,}"
    text = NO_VALUE if value is None else value if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}..."


def _listed(differing: dict[str, list[str]]) -> str:
    said = [key if old == new else f"{key}: {old} against {new}" for key, (old, new) in differing.items()]
    return "; ".join(said[:_MOST_NAMED]) + ("; and more" if said[_MOST_NAMED:] else "")
