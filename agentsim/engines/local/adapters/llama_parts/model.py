"""A GGUF file's weights, on the device that was asked for."""

import ctypes
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_cpp
from llama_cpp._ggml import libggml

from agentsim.errors import CannotRun

_GPU_TYPES = (1, 2)  # ggml's numbers for a card and for an integrated GPU
_BUILD_FLAGS = {"cuda": "-DGGML_CUDA=on", "mps": "-DGGML_METAL=on"}

_errors: list[str] = []


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == 4:  # GGML_LOG_LEVEL_ERROR
        _errors.append(text.decode(errors="replace").strip())


def complaint() -> str:
    """Says why llama.cpp's last call failed, which it tells only its log."""
    said = "; ".join(_errors[:2]) or "it gave no reason"
    _errors.clear()
    return said


@dataclass(frozen=True)
class Model:
    name: str
    handle: Any
    vocab: Any
    device: str


def load(path: Path, device: str, gpu_layers: int | None) -> Model:
    llama_cpp.llama_log_set(_keep_errors, ctypes.c_void_p())
    llama_cpp.llama_backend_init()

    gpus = _gpus()
    chosen = _choose(device, gpu_layers, list(gpus))
    # Even with no layers on it, llama.cpp would send prompts to a GPU that it is allowed to see.
    allowed = (ctypes.c_void_p * 2)(gpus.get(chosen), None)
    params = llama_cpp.llama_model_default_params()
    params.devices = ctypes.addressof(allowed)
    if chosen == "cpu" or gpu_layers is not None:
        params.n_gpu_layers = gpu_layers or 0

    handle = llama_cpp.llama_model_load_from_file(bytes(path), params)
    if not handle:
        raise CannotRun(f"llama.cpp cannot load {path} on {chosen}: {complaint()}")
    if llama_cpp.llama_model_is_recurrent(handle) or llama_cpp.llama_model_is_hybrid(handle):
        raise CannotRun(
            f"{path.name} has recurrent layers, whose state cannot be wound back to an earlier token. "
            "Serve it with llama-server, and use kind openai-llm."
        )
    return Model(path.name, handle, llama_cpp.llama_model_get_vocab(handle), chosen)


def _choose(asked: str, gpu_layers: int | None, gpus: list[str]) -> str:
    if asked == "cpu" or gpu_layers == 0 or (asked == "auto" and not gpus and not gpu_layers):
        return "cpu"
    for gpu in gpus:
        if asked in ("auto", gpu, gpu.partition(":")[0]):
            return gpu
    wanted = f"gpu_layers: {gpu_layers}" if asked == "auto" else f"device {asked}"
    flag = _BUILD_FLAGS.get(asked.partition(":")[0], _BUILD_FLAGS["cuda"])
    raise CannotRun(
        f"{wanted} was asked for, but llama.cpp finds {', '.join(gpus) or 'no GPU'}. Use cpu, or "
        f"rebuild it: CMAKE_ARGS={flag} pip install --force-reinstall --no-cache-dir llama-cpp-python"
    )


def _gpus() -> dict[str, int]:
    """Gives ggml's handle for each GPU, under our name for it. The Python bindings lack these calls."""

    def call(name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(libggml, f"ggml_backend_dev_{name}")
        function.restype = result
        return function(*arguments)

    gpus = {}
    for index in range(call("count", ctypes.c_size_t)):
        handle = call("get", ctypes.c_void_p, ctypes.c_size_t(index))
        if call("type", ctypes.c_int, ctypes.c_void_p(handle)) in _GPU_TYPES:
            name = call("name", ctypes.c_char_p, ctypes.c_void_p(handle)).decode().lower()
            gpus["mps" if name.startswith(("metal", "mtl")) else re.sub(r"(\d+)$", r":\1", name)] = handle
    return gpus
