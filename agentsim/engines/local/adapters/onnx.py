"""Opens onnxruntime sessions that keep to their threads, and say which device they really run on."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agentsim.engines.local.adapter import Settings, satisfies
from agentsim.errors import CannotRun
from agentsim.secrets import Public

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "coreml": "CoreMLExecutionProvider",
}
_FIXES = {
    "cuda": "Replace the onnxruntime package with onnxruntime-gpu, which needs a card, CUDA and cuDNN",
    "coreml": "Core ML needs a Mac",
}

DEVICES = tuple(_PROVIDERS)


@dataclass(frozen=True, kw_only=True)
class OnnxSettings(Settings):
    provider_options: Public[dict[str, Any]] = field(default_factory=dict)


def open_session(model: str, settings: OnnxSettings, threads: int) -> "InferenceSession":
    import onnxruntime

    return onnxruntime.InferenceSession(model, **session_arguments(settings, threads))


def session_arguments(settings: OnnxSettings, threads: int) -> dict[str, Any]:
    """`auto` is CUDA where that works, else the CPU. `hold_device` then checks what was obtained."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Threads that spin while they wait would take cores from the other engines.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")

    kind, _, index = ("cuda" if settings.device == "auto" else settings.device).partition(":")
    providers: list[Any] = [_PROVIDERS["cpu"]]
    if kind != "cpu" and _PROVIDERS.get(kind) in onnxruntime.get_available_providers():
        usual = {}
        if kind == "cuda":
            onnxruntime.preload_dlls()  # CUDA and cuDNN from pip are not on the loader's path
            # By default cuDNN tries every algorithm for each new input length, and every sentence is one.
            usual = {"device_id": int(index or 0), "cudnn_conv_algo_search": "HEURISTIC"}
        providers.insert(0, (_PROVIDERS[kind], usual | settings.provider_options))
    return {"sess_options": options, "providers": providers}


def hold_device(asked: str, *sessions: "InferenceSession") -> str:
    """Gives the device that all the sessions got and keep. Raises CannotRun if another was asked for."""
    for session in sessions:
        session.disable_fallback()  # or a failed step would move it to the CPU mid-run
    device, *others = sorted({_device_of(session) for session in sessions})
    if others:
        raise CannotRun(f"the model's graphs landed on {device} and {others[0]}. Set `device` to one.")
    if not satisfies(device, asked):
        fix = _FIXES[asked.partition(":")[0]]
        raise CannotRun(f"device {asked} was asked for, but onnxruntime cannot use it. {fix}; or use cpu.")
    return device


def _device_of(session: "InferenceSession") -> str:
    provider = session.get_providers()[0]
    if provider == _PROVIDERS["cuda"]:
        return f"cuda:{session.get_provider_options()[provider].get('device_id', 0)}"
    return next(device for device, name in _PROVIDERS.items() if name == provider)
