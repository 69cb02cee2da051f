"""Imports the kinds of engine that kinds.yaml and plug-ins name, and says which of them can run here.

A kind is a class: a local `Adapter`, a server's `Client`, or an `EngineSpec` that is made from an entry and
the run's `Hardware`. Each has `runs`, `about`, `stage` and `Settings`. A kind that can play any stage has a
mapping from stage to class as its `Settings`, and its entries name their stage.
"""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from inspect import get_annotations, isabstract
from pathlib import Path
from pkgutil import resolve_name
from traceback import extract_tb
from types import ModuleType
from typing import Any

from agentsim.engines.libraries import install_command, missing_libraries, present_devices, usable_devices
from agentsim.engines.local.adapter import Adapter, AsrAdapter, LlmAdapter, LlmSettings, Settings, TtsAdapter
from agentsim.errors import BadInput
from agentsim.readers.document import data_file
from agentsim.scenarios.checking import suggest

ENTRY_POINT_GROUP = "agentsim.engines"
KINDS: dict[str, str] = data_file(__file__, "kinds.yaml")["kinds"]
BUILT_IN: dict[str, dict[str, Any]] = data_file(__file__, "kinds.yaml")["built_in"]
_own_kind = cache(resolve_name)


def all_kinds() -> dict[str, str]:
    """Lists our kinds and those that other packages have registered, each as `module:Class`."""
    return KINDS | {
        point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in KINDS
    }


def import_kind(kind: str, beside: Path | None = None) -> Any:
    """Imports one of our kinds, a registered one, or a `module:Class` in `beside`. Raises BadInput."""
    if kind in KINDS:
        return _own_kind(KINDS[kind])
    return _import_adapter(*plug_in_target(kind), beside if ":" in kind else None)


def plays_any_stage(kind: Any) -> bool:
    return isinstance(kind.Settings, Mapping)


def plug_in_target(kind: str) -> tuple[str, str]:
    """Names the module and the class of a registered kind, or of a `module:Class`. Raises BadInput."""
    if not (target := kind if ":" in kind else all_kinds().get(kind)):
        raise BadInput(f"unknown kind {kind!r}; {suggest(kind, all_kinds())}")
    module, _, name = target.partition(":")
    if module.endswith(".py") or not all(map(str.isidentifier, [*module.split("."), name])):
        raise BadInput(f"cannot read {target!r}; for the class Voice in mine.py, write mine:Voice")
    return module, name


@dataclass(frozen=True, kw_only=True)
class KindListing:
    """Holds a row of `agentsim engines`."""

    kind: str
    names: tuple[str, ...] = ()
    stage: str | None = None
    runs: str | None = None
    available: bool
    devices: tuple[str, ...] = ()
    supported_devices: tuple[str, ...] = ()
    licence: str | None = None
    clones: bool | None = None
    problem: str | None = None
    install: str | None = None


def list_engines() -> list[KindListing]:
    """Describes every kind, without fetching or loading a model."""
    present = present_devices()
    return [_describe(kind, present) for kind in all_kinds()]


def _describe(kind: str, present: set[str]) -> KindListing:
    try:
        engine = import_kind(kind)
    except BadInput as error:
        return KindListing(kind=kind, available=False, problem=str(error))
    about, local = engine.about, engine.runs == "local"
    missing = missing_libraries(about)
    devices = () if missing else usable_devices(about, present)
    problem = None
    if missing:
        problem = f"needs {', '.join(missing)}"
    elif local and not devices:
        problem = f"needs a device that it cannot use here: {' or '.join(about.devices)}"
    built_in = tuple(name for name, entry in BUILT_IN.items() if entry["kind"] == kind)
    return KindListing(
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


def _import_adapter(module_name: str, name: str, beside: Path | None) -> type[Adapter]:
    module = _import_module(module_name, beside)
    if not hasattr(module, name):
        classes = [key for key, value in vars(module).items() if _is_adapter(value) and not isabstract(value)]
        raise BadInput(f"{getattr(module, '__file__', module_name)} has no {name}; {suggest(name, classes)}")
    adapter: type[Adapter] = getattr(module, name)
    if not _is_adapter(adapter):
        raise BadInput(
            f"{name} is not an adapter; subclass AsrAdapter, LlmAdapter or TtsAdapter from agentsim.plugin"
        )
    if isabstract(adapter):
        raise BadInput(f"{name} is incomplete; give it {', '.join(sorted(adapter.__abstractmethods__))}")
    _check_settings_class(adapter)
    return adapter


def _import_module(name: str, beside: Path | None) -> ModuleType:
    package = name.partition(".")[0]
    # Last on the path, so that a file beside a scenario never takes the place of a library.
    if beside and package not in sys.modules and PathFinder.find_spec(package, [str(beside.absolute())]):
        sys.path.append(str(beside.absolute()))
    try:
        with redirect_stdout(sys.stderr):  # stdout may be carrying JSON
            return import_module(name)
    except (Exception, SystemExit) as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        if absent and f"{name}.".startswith(f"{absent}."):
            fix = "install its package, or put its file beside the scenario"
            raise BadInput(f"there is no module {name}; {fix}") from None
        fix = "install that, and import it inside the method that uses it" if absent else "correct the module"
        frames = [frame for frame in extract_tb(error.__traceback__) if frame.name == "<module>"]
        where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        raise BadInput(f"importing {name} failed{where} ({type(error).__name__}: {error}); {fix}") from None


def _is_adapter(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, AsrAdapter | LlmAdapter | TtsAdapter)


def _check_settings_class(kind: type[Adapter]) -> None:
    parent, schema = LlmSettings if issubclass(kind, LlmAdapter) else Settings, kind.Settings
    derived = isinstance(schema, type) and issubclass(schema, parent)
    # Without the decorator it would inherit its parent's fields, and its own would be unknown keys.
    if derived and ("__dataclass_fields__" in vars(schema) or not get_annotations(schema)):
        return
    raise BadInput(
        f"{kind.__name__}.Settings must subclass {parent.__name__} from agentsim.plugin, "
        "under @dataclass(frozen=True, kw_only=True)"
    )
