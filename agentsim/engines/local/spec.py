"""Makes an engine of an adapter: each replica a process of its own."""

import json
import os
import re
import shutil
import site
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from agentsim.engines.interface import Duty, Engine, EngineSpec, Needs
from agentsim.engines.libraries import present_devices, require_libraries
from agentsim.engines.local import memory
from agentsim.engines.local.adapter import Adapter, Files, LlmSettings, Settings, satisfies
from agentsim.engines.local.memory import HOST, INTERPRETER_MB, DoesNotFit
from agentsim.engines.local.process import Launch
from agentsim.engines.local.replica import LocalReplica
from agentsim.engines.local.wire import LoadModel, Ready, Refused
from agentsim.errors import BadSetting, CannotRun
from agentsim.readers.document import Origin
from agentsim.records.facts import EngineFacts
from agentsim.records.warnings import RunWarning, warn
from agentsim.scenarios.entry import EngineEntry
from agentsim.waiting import background_tasks

_LOADED_UNSEEN = 2  # replicas. Of more, one loads first and shows what the others will take.
# Not any suffix: models have names like Qwen/Qwen2.5-0.5B.
_CLEARLY_A_PATH = re.compile(
    r"^[./~]|\.(gguf|onnx|bin|pt|pth|safetensors|npy|npz|json|txt|wav|flac|mp3|ogg)$", re.IGNORECASE
)


class LocalSpec(EngineSpec):
    runs = "local"

    def __init__(self, entry: EngineEntry, adapter: type[Adapter]) -> None:
        self.name, self.stage = entry.name, adapter.stage
        self.settings = read_settings(entry, adapter)
        self.processes = self.settings.replicas
        self.libraries = None if self.settings.python else adapter.about
        self._entry, self._adapter = entry, adapter
        self.files: Files | None = None  # once it is prepared

    def check(self, duty: Duty) -> None:
        require_libraries(self.name, self._adapter.about, self.settings.python)

    def prepare(self, duty: Duty) -> None:
        self.check(duty)
        try:
            self.files = self._adapter.fetch(self.settings, self._own(duty))
        except BadSetting as error:
            raise self._entry.origin.at(error.key).error(str(error)) from None

    def least_memory(self, duty: Duty) -> Needs:
        assert self.files
        place, needs = self._place(), {HOST: {"processes": self.settings.replicas * INTERPRETER_MB}}
        if place:
            parts = self._adapter.least_memory(self.settings, self.files, duty, on_card=place != HOST)
            needs[place] = parts | needs.get(place, {})
        return {
            place: {f"{self.name} {part}": mb for part, mb in parts.items() if mb}
            for place, parts in needs.items()
        }

    @asynccontextmanager
    async def open(self, duty: Duty) -> AsyncIterator[Engine]:
        if self.files is None:
            self.prepare(duty)
        assert self.files
        if pools := memory.overfull_pools([self.least_memory(duty)]):
            raise DoesNotFit(*pools)
        duty = self._own(duty)
        launch = self._launch(self.files, duty)
        warnings: list[RunWarning] = []
        numbers = [f" {n + 1}" for n in range(count)] if (count := self.settings.replicas) > 1 else [""]
        replicas = [LocalReplica(launch, f"{self.name}'s worker{number}", warnings) for number in numbers]

        def pids() -> list[int]:
            return [replica.worker.pid for replica in replicas if replica.worker]

        def lost() -> str | None:
            causes = [warning.message for warning in warnings if warning.code == "worker_lost"]
            return causes[-1] if len(causes) == len(replicas) else None

        async with background_tasks() as tasks:
            first, *others = replicas
            tasks.start_soon(first.run)
            if len(replicas) > _LOADED_UNSEEN:
                self._accept(await first.loaded)
                memory.require_room_for_copies(self.name, pids(), len(replicas))
            for replica in others:
                tasks.start_soon(replica.run)
            ready, *_ = [self._accept(await replica.loaded) for replica in replicas]
            if ready.fallback:
                warnings.append(warn("card_unused", engine=self.name, cause=ready.fallback))
            yield Engine(self._facts(self.files, duty, ready), replicas, pids, warnings, lost=lost)

    def _own(self, duty: Duty) -> Duty:
        return replace(duty, threads=self.settings.threads or duty.threads)

    def _place(self) -> str | None:
        """Says whose memory its model goes into. None where only loading it will tell."""
        kind, _, index = self.settings.device.partition(":")
        if kind == "cuda":
            return f"cuda:{index or 0}"
        may_take_a_card = kind == "auto" and "cuda" in self._adapter.about.devices
        return None if may_take_a_card and "cuda" in present_devices() else HOST

    def _launch(self, files: Files, duty: Duty) -> Launch:
        module = self._adapter.__module__
        home = getattr(sys.modules[module.partition(".")[0]], "__file__", None)
        search = [str(Path(folder).absolute()) for folder in sys.path]
        if self.settings.python:
            search = _source_folders_of(module, search)
        paths = {name: str(path) for name, path in files.paths.items()}
        target = f"{module}:{self._adapter.__qualname__}"
        settings = json.dumps(asdict(self.settings))
        load = LoadModel(target, home, search, settings, replace(files, paths=paths), duty)
        return Launch(self.name, self.settings.python or sys.executable, load)

    def _accept(self, outcome: Ready | Refused) -> Ready:
        if isinstance(outcome, Refused):
            if outcome.key is not None:
                raise self._entry.origin.at(outcome.key).error(outcome.problem)
            raise CannotRun(f"{self.name}: {outcome.problem}")
        asked, got = self.settings.device, outcome.device
        if not satisfies(got, asked):
            raise CannotRun(
                f"{self.name}: device {asked} was asked for, but it got {got}. "
                f"Install a build of its library for {asked} and check the driver, or set device: {got}."
            )
        return outcome

    def _facts(self, files: Files, duty: Duty, ready: Ready) -> EngineFacts:
        return EngineFacts(
            self.name,
            self.stage,
            self._entry.kind,
            model=files.model,
            device=ready.device,
            threads=duty.threads,
            replicas=self.settings.replicas,
            slots=self.settings.sequences_for(duty) if isinstance(self.settings, LlmSettings) else 1,
            batches=isinstance(self.settings, LlmSettings),
            versions=ready.versions | ({"model": files.version} if files.version else {}),
        )


def _source_folders_of(module: str, search: list[str]) -> list[str]:
    """Finds where a plug-in and its neighbours lie, unless that is among this interpreter's libraries."""
    file = Path(sys.modules[module].__file__ or "").absolute()
    root = str(file.parents[module.count(".") + (file.stem == "__init__")])
    installed = [*site.getsitepackages(), site.getusersitepackages()]
    return [root] if root in search and root not in installed else []


def read_settings(entry: EngineEntry, adapter: type[Adapter]) -> Settings:
    """Checks a local engine's settings, with its paths, interpreter and device. Raises BadInput."""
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
