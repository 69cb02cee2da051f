"""A digest of all that a run's result depends on, so that an earlier result is reused only while it holds."""

import os
import platform
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache
from hashlib import file_digest, sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

from agentsim.engines.hardware import describe_machine
from agentsim.engines.interface import Duty
from agentsim.engines.kinds import KINDS
from agentsim.engines.local.models.hub import local_model_path
from agentsim.engines.local.spec import LocalSpec
from agentsim.engines.resolved import ResolvedEngine, engine_refs, resolve
from agentsim.planning.experiment import Experiment
from agentsim.scenarios.schema import Scenario

_SOURCES = (".py", ".json", ".csv", ".yaml")  # the code, and the figures that estimates are made from
# Variables by which the engines' libraries choose their threads, kernels and devices.
_TUNING = ("OMP_", "MKL_", "OPENBLAS_", "CUDA_", "GGML_", "CT2_", "ORT_", "PYTORCH_")


@cache
def code_digest() -> str:
    """Digests agentsim's source, whose version is the same between commits, and its numerical libraries."""
    files = (file for file in Path(__file__).parents[1].rglob("*") if file.suffix in _SOURCES)
    return digest_of(
        [*map(_content, sorted(files))], sys.version_info[:2], version("numpy"), version("scipy")
    )


def recordings(scenario: Scenario) -> list[Path]:
    turns = (turn for dialogue in scenario.calls.dialogues for turn in dialogue.turns)
    audios = (turn.audio if isinstance(turn.audio, list) else [turn.audio] for turn in turns)
    return sorted({path for paths in audios for path in paths if path})


class Inputs:
    """Looks at each file once, however many experiments name it."""

    def __init__(self) -> None:
        self._content, self._machine, self._libraries = cache(_content), cache(_machine), cache(_libraries)
        self._models: dict[str, object] = {}
        # What is behind a URL may change unseen, so no later plan reuses its results.
        self._occasion = uuid4()

    def digest(self, experiment: Experiment) -> str:
        """Fetches a measured experiment's models, as only that tells their files. Raises CannotRun."""
        scenario, profile, on_wall_clock = experiment.scenario, experiment.profile, experiment.on_wall_clock
        profiled = profile.engines.keys() - scenario.engines.keys() if profile else set()
        entries = [resolve(scenario, ref) for ref in engine_refs(scenario) if ref.name not in profiled]
        real = [entry for entry in entries if not entry.is_modelled]
        return digest_of(
            code_digest(),
            scenario.resolved(),
            (scenario.engines, scenario.agent),  # with the parts of URLs that `resolved` hides
            "chars_per_second" in scenario.calls.model_fields_set,  # or else a profile's pace is taken
            profile and (profile.model_dump(), experiment.end, experiment.draw),
            [self._content(path) for path in recordings(scenario)],
            [self._content(path) for entry in real for path in _plug_in_sources(entry)],
            on_wall_clock and self._machine(),
            on_wall_clock and (scenario.agent or any(entry.is_server for entry in real)) and self._occasion,
            on_wall_clock and [self._engine(entry, scenario.language) for entry in real],
            on_wall_clock and list(_stamps(_callers_voices(scenario))),
        )

    def _engine(self, entry: ResolvedEngine, language: str) -> object:
        if not entry.is_local:
            return self._libraries(sys.executable)
        spec = LocalSpec(entry, entry.kind_class)
        if (key := repr((entry.kind_class, spec.settings, language))) not in self._models:
            spec.prepare(Duty(language=language))
            assert spec.files
            named = [*map(str, spec.files.paths.values()), *_paths_in(asdict(spec.settings))]
            self._models[key] = spec.files.model, spec.files.version, list(_stamps(map(Path, named)))
        return self._libraries(spec.settings.python or sys.executable), self._models[key]


def digest_of(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:20]


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _stamps(paths: Iterable[Path]) -> Iterator[tuple[str, int, int]]:
    """Models may be gigabytes, so they go by where their files really are, their sizes and their times."""
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                yield str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns


def _paths_in(setting: Any) -> Iterator[str]:
    if isinstance(setting, dict | list | tuple):
        for item in setting.values() if isinstance(setting, dict) else setting:
            yield from _paths_in(item)
    elif isinstance(setting, str) and os.path.isfile(setting):  # noqa: PTH113 (Path raises for long text)
        yield setting


def _plug_in_sources(entry: ResolvedEngine) -> list[Path]:
    """Lists its module and those beside it, which it may import."""
    source = None if entry.kind in KINDS else sys.modules[entry.kind_class.__module__].__file__
    return sorted(Path(source).parent.glob("*.py")) if source else []


def _callers_voices(scenario: Scenario) -> Iterator[Path]:
    origin = scenario.origin.at("calls", "voices")
    yield from (origin.path(voice) for voice in scenario.calls.voices or ())
    if shelf := local_model_path("piper"):
        yield shelf


def _machine() -> object:
    tuning = sorted(item for item in os.environ.items() if item[0].startswith(_TUNING))
    return describe_machine(), platform.node(), tuning


def _libraries(python: str) -> object:
    """Lists all that an environment holds by when it was installed, since builds can share a version."""
    records = Path(python).parents[1].glob("lib*/python*/*-packages/*.dist-info/RECORD")
    return list(_stamps(sorted(records)))
