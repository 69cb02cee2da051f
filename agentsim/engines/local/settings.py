"""Reads a local engine's settings, with its paths, interpreter and device checked."""

import os
import re
import shutil
from dataclasses import replace
from typing import Any

from agentsim.engines.local.adapter import Adapter, Settings
from agentsim.readers.document import Origin
from agentsim.scenarios.entry import EngineEntry

# Not any suffix: models have names like Qwen/Qwen2.5-0.5B.
_CLEARLY_A_PATH = re.compile(
    r"^[./~]|\.(gguf|onnx|bin|pt|pth|safetensors|npy|npz|json|txt|wav|flac|mp3|ogg)$", re.IGNORECASE
)


def read_settings(entry: EngineEntry, adapter: type[Adapter]) -> Settings:
    """Raises BadInput."""
    written = dict(entry.settings)
    for key in written.keys() & adapter.Settings.paths:
        written[key] = _resolve(written[key], entry.origin.at(key))
    settings = replace(entry, settings=written).check(adapter.Settings)

    devices = ("auto", *adapter.about.devices)
    if settings.device.partition(":")[0] not in devices:
        problem = f"{entry.kind} does not run on {settings.device}; use one of: {', '.join(devices)}"
        raise entry.origin.at("device").error(problem)
    if settings.python is None:
        return settings
    return replace(settings, python=_interpreter(settings.python, entry.origin.at("python")))


def _resolve(value: Any, origin: Origin) -> Any:
    if isinstance(value, list):
        return [_resolve(item, origin.at(index)) for index, item in enumerate(value)]
    if not value or not isinstance(value, str):
        return value
    path = str(origin.path(value))
    if os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        return path
    if _CLEARLY_A_PATH.search(value):
        raise origin.error(f"there is no {path}; paths are relative to the file that names them")
    return value


def _interpreter(written: str, origin: Origin) -> str:
    # Links are not followed: a virtual environment's python is one, to an interpreter outside it.
    found = shutil.which(str(origin.path(written)) if os.sep in written else written)
    if found is None:
        raise origin.error(f"{written} is not a program; give an interpreter's path, like venv/bin/python")
    return found
