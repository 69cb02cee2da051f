"""Says whether an engine's libraries are installed, how to install them, and which devices they can use.

None of them is imported into this process.
"""

import json
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from importlib.util import find_spec

from agentsim.engines.hardware import find_cards
from agentsim.engines.interface import About
from agentsim.errors import CannotRun

_PROBE = """
import importlib.util, json, sys
sys.path[:] = filter(None, sys.path)
print(json.dumps([sys.version_info[:2], [m for m in sys.argv[1:] if not importlib.util.find_spec(m)]]))
"""

_ONNX = """import onnxruntime
print(*(name.removesuffix("ExecutionProvider").lower() for name in onnxruntime.get_available_providers()))"""
# It counts cards with the driver alone, and needs cuBLAS only once it computes.
_CTRANSLATE2 = """import ctranslate2, ctypes
print("cuda" * bool(ctranslate2.get_cuda_device_count() and ctypes.CDLL("libcublas.so.12")))"""
_TORCH = """import torch
print("cuda" * torch.cuda.is_available(), "mps" * torch.backends.mps.is_available())"""

# By a module that an engine needs: a program that prints the devices that it was built for.
_DEVICE_PROBES = {
    "llama_cpp": 'import llama_cpp; print("cuda mps" * llama_cpp.llama_supports_gpu_offload())',
    "faster_whisper": _CTRANSLATE2,
    "torch": _TORCH,
    "onnxruntime": _ONNX,
}


def require_libraries(engine: str, about: About, python: str | None = None) -> None:
    """Raises CannotRun with the command that installs what is missing."""
    if missing := missing_libraries(about, python):
        where = f" in {python}" if python else ""
        raise CannotRun(
            f"{engine} needs {', '.join(missing)}, not installed{where}. "
            f"Run: {install_command(about, missing, python)}"
        )


def require_together(needs: Iterable[About]) -> None:
    """Raises CannotRun with one command for all, if several engines lack libraries in this interpreter."""
    shared = (about for about in needs if about.extra and not _own_python(about))
    lacking = list(filter(missing_libraries, shared))
    if len(lacking) > 1:
        packages = {module: name for about in lacking for module, name in about.packages.items()}
        extras = ",".join(dict.fromkeys(str(about.extra) for about in lacking))
        require_libraries("this stack", About(packages, extras))


def missing_libraries(about: About, python: str | None = None) -> list[str]:
    """Lists the distributions that this interpreter, or another, lacks."""
    # Looking for a submodule would import its package.
    wanted = {module.partition(".")[0]: name for module, name in about.packages.items()} | {"numpy": "numpy"}
    absent = _absent_from(python, list(wanted)) if python else [m for m in wanted if not find_spec(m)]
    return list(dict.fromkeys(wanted[module] for module in absent))


def install_command(about: About, missing: list[str], python: str | None = None) -> str:
    if not python and (maker := _own_python(about)):
        own = f"{about.extra or 'engine'}-env"
        create, python = shlex.join([maker, "-m", "venv", own]), f"{own}/bin/python"
        return f"{create} && {install_command(about, missing, python)}  # then set its `python` to {python}"
    # Never `agentsim[extra]`: that name on PyPI is another project's.
    pinned = _requirements_of(about.extra) if about.extra else []
    named = {re.split(r"[^\w.-]", requirement)[0] for requirement in pinned}
    targets = pinned + [name for name in missing if name not in named]
    if not python and not find_spec("pip") and shutil.which("uv"):
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *targets])
    return shlex.join([python or sys.executable, "-m", "pip", "install", *targets])


def _own_python(about: About) -> str | None:
    """Names the interpreter to make an environment with, for an engine that cannot share this one."""
    if about.newest_python and sys.version_info[:2] > about.newest_python:
        return "python{}.{}".format(*about.newest_python)
    return sys.executable if about.apart else None


def _requirements_of(extras: str) -> list[str]:
    try:
        requirements = metadata.requires("agentsim") or []
    except metadata.PackageNotFoundError:
        return []
    marker = re.compile(rf"""extra == ['"]({"|".join(map(re.escape, extras.split(",")))})['"]""")
    return list(dict.fromkeys(line.partition(";")[0].strip() for line in requirements if marker.search(line)))


def _absent_from(python: str, modules: list[str]) -> list[str]:
    fix = "set `python` to the interpreter of an environment with Python 3.11 or later"
    try:
        probe = subprocess.run(
            [python, "-c", _PROBE, *modules], stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
        version, absent = json.loads(probe.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, IndexError, ValueError, TypeError):
        raise CannotRun(f"{python} does not run as Python 3; {fix}.") from None
    if version < [3, 11]:
        raise CannotRun(f"{python} is Python {version[0]}.{version[1]}; {fix}.")
    return list(absent)


def present_devices() -> set[str]:
    devices = {"cpu"}
    if find_cards() or shutil.which("nvidia-smi"):
        devices.add("cuda")
    if sys.platform == "darwin":
        devices |= {"coreml", "mps"} if platform.machine() == "arm64" else {"coreml"}
    return devices


def usable_devices(about: About, present: set[str]) -> tuple[str, ...]:
    """An engine on a library that is not known here is taken at its word."""
    devices = tuple(device for device in about.devices if device in present)
    library = next((module for module in _DEVICE_PROBES if module in about.packages), None)
    if library is None or set(devices) <= {"cpu"}:
        return devices
    return tuple(device for device in devices if device == "cpu" or device in built_for(library))


@cache
def built_for(library: str) -> list[str]:
    """Asks another process for a library's devices, as it is slow to import and may crash."""
    try:
        probe = [sys.executable, "-P", "-c", _DEVICE_PROBES[library]]
        return subprocess.run(probe, capture_output=True, text=True, timeout=60).stdout.split()
    except subprocess.TimeoutExpired:
        return []
