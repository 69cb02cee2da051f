"""The table of engine kinds, the names that stand for them, and which of them can run here.

A kind is a class: a local `Adapter`, or an `EngineSpec` that is made from an entry and the run's `Hardware`.
Either has `runs`, `about`, `stage` and `Settings`. A kind that can play any stage has a mapping from stage to
class as its `Settings`, and its entries name their stage.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from agentsim.engines.libraries import install_command, missing_libraries, present_devices, usable_devices
from agentsim.engines.plugins import import_adapter
from agentsim.errors import BadInput
from agentsim.scenarios.checking import suggest

ENTRY_POINT_GROUP = "agentsim.engines"

# A kind's module is imported only when it is named.
KINDS = {
    "faster-whisper": "agentsim.engines.local.adapters.whisper:Whisper",
    "moonshine": "agentsim.engines.local.adapters.moonshine:Moonshine",
    "parakeet": "agentsim.engines.local.adapters.parakeet:Parakeet",
    "llama-cpp": "agentsim.engines.local.adapters.llama:Llama",
    "piper": "agentsim.engines.local.adapters.piper:Piper",
    "kokoro": "agentsim.engines.local.adapters.kokoro:Kokoro",
    "kokoro-torch": "agentsim.engines.local.adapters.kokoro_torch:KokoroTorch",
    "xtts": "agentsim.engines.local.adapters.xtts:Xtts",
    "supertonic": "agentsim.engines.local.adapters.supertonic:Supertonic",
    "openai-asr": "agentsim.engines.remote.openai:OpenAiAsr",
    "openai-llm": "agentsim.engines.remote.openai:OpenAiLlm",
    "openai-tts": "agentsim.engines.remote.openai:OpenAiTts",
    "realtime-asr": "agentsim.engines.remote.streaming_asr:RealtimeAsr",
    "deepgram-asr": "agentsim.engines.remote.streaming_asr:DeepgramAsr",
    "wyoming-asr": "agentsim.engines.remote.wyoming:WyomingAsr",
    "wyoming-tts": "agentsim.engines.remote.wyoming:WyomingTts",
    "modelled": "agentsim.engines.modelled.spec:ModelledSpec",
    "estimated": "agentsim.engines.estimated:EstimatedSpec",
}

# Names that need no entry under `engines`.
BUILT_IN: dict[str, dict[str, Any]] = {
    "whisper": {"kind": "faster-whisper"},
    "moonshine": {"kind": "moonshine"},
    "parakeet": {"kind": "parakeet"},
    "smollm": {"kind": "llama-cpp"},
    "piper": {"kind": "piper"},
    "kokoro": {"kind": "kokoro"},
    "kokoro-torch": {"kind": "kokoro-torch"},
    "xtts": {"kind": "xtts"},
    "supertonic-2": {"kind": "supertonic", "steps": 2},
    "supertonic-5": {"kind": "supertonic", "steps": 5},
}


_own_kind = cache(resolve_name)


def all_kinds() -> dict[str, str]:
    """Ours and those that other packages have registered, each as `module:Class`."""
    return KINDS | {
        point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in KINDS
    }


def import_kind(kind: str, beside: Path | None = None) -> Any:
    """One of ours, a registered one, or a `module:Class` that may lie in `beside`. Raises BadInput."""
    if kind in KINDS:
        return _own_kind(KINDS[kind])
    return import_adapter(plug_in_target(kind), beside if ":" in kind else None)


def plays_any_stage(kind: Any) -> bool:
    return isinstance(kind.Settings, Mapping)


def plug_in_target(kind: str) -> str:
    if target := kind if ":" in kind else all_kinds().get(kind):
        return target
    raise BadInput(f"unknown kind {kind!r}; {suggest(kind, all_kinds())}")


@dataclass(frozen=True, kw_only=True)
class Listing:
    """A row of `agentsim engines`."""

    kind: str
    names: tuple[str, ...] = ()  # that need no entry under `engines`
    stage: str | None = None
    runs: str | None = None  # local, server or modelled
    available: bool
    devices: tuple[str, ...] = ()  # that it can use here
    supported_devices: tuple[str, ...] = ()
    licence: str | None = None
    clones: bool | None = None  # None where that is not up to agentsim
    problem: str | None = None
    install: str | None = None


def list_engines() -> list[Listing]:
    """No model is fetched or loaded."""
    present = present_devices()
    return [_describe(kind, present) for kind in all_kinds()]


def _describe(kind: str, present: set[str]) -> Listing:
    try:
        engine = import_kind(kind)
    except BadInput as error:
        return Listing(kind=kind, available=False, problem=str(error))
    about, local = engine.about, engine.runs == "local"
    missing = missing_libraries(about)
    devices = () if missing else usable_devices(about, present)
    problem = None
    if missing:
        problem = f"needs {', '.join(missing)}"
    elif local and not devices:
        problem = f"needs a device that it cannot use here: {' or '.join(about.devices)}"
    built_in = tuple(name for name, entry in BUILT_IN.items() if entry["kind"] == kind)
    return Listing(
        kind=kind,
        names=built_in if kind in KINDS or kind in BUILT_IN else (kind,),
        stage="any" if plays_any_stage(engine) else engine.stage,
        runs=engine.runs,
        available=problem is None,
        devices=devices,
        supported_devices=tuple(about.devices),
        licence=about.licence,
        clones=about.clones if local else None,
        problem=problem,
        install=install_command(about, missing) if missing else None,
    )
