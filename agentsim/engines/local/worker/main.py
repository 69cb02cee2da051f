"""A worker loads its model, warms it up, says so, and serves until it is killed."""

import json
import re
import sys
from collections.abc import Callable
from importlib import metadata
from pkgutil import resolve_name

from agentsim.engines.local.adapter import Adapter, AsrAdapter, LlmAdapter, TtsAdapter
from agentsim.engines.local.wire import LoadModel, Ready, Refused, WorkerSocket, error_line
from agentsim.engines.local.worker.batched import BatchingServer
from agentsim.engines.local.worker.serial import SerialServer
from agentsim.errors import AgentsimError, BadSetting

Importer = Callable[[str, str], None]  # imports a package from a file, given its name and that file


def serve(descriptor: int, import_from: Importer) -> None:
    link = WorkerSocket(descriptor)
    (load,) = link.receive(wait=True)
    assert isinstance(load, LoadModel)
    try:
        kind = _import_adapter(load, import_from)
        settings = kind.Settings(**json.loads(load.settings))
        adapter = kind(settings, load.files, load.duty)
        server: BatchingServer | SerialServer
        if isinstance(adapter, LlmAdapter):
            server = BatchingServer(adapter, settings, load.duty, link)  # type: ignore[arg-type]
        else:
            assert isinstance(adapter, AsrAdapter | TtsAdapter)
            server = SerialServer(adapter, link)
        server.warm_up()
    except BadSetting as error:
        link.send(Refused(str(error), error.key))
    except AgentsimError as error:
        link.send(Refused(str(error)))
    except Exception as error:
        fix = "check that its files are whole, and its options and libraries"
        link.send(Refused(f"failed to load {load.files.model} ({error_line(error)}); {fix}"))
    else:
        link.send(Ready(str(adapter.device), _versions(kind.about.packages), adapter.fallback))
        server.serve()


def _import_adapter(load: LoadModel, import_from: Importer) -> type[Adapter]:
    sys.path += [folder for folder in load.search if folder not in sys.path]
    package = re.split(r"[.:]", load.adapter)[0]
    if load.home and package not in sys.modules:
        import_from(package, load.home)
    kind: type[Adapter] = resolve_name(load.adapter)
    return kind


def _versions(packages: dict[str, str]) -> dict[str, str]:
    versions = {}
    for module, distribution in packages.items():
        try:
            versions[distribution] = metadata.version(distribution)
        except metadata.PackageNotFoundError:  # installed under another name, as onnxruntime-gpu is
            if version := getattr(sys.modules.get(module), "__version__", None):
                versions[distribution] = str(version)
    return versions
