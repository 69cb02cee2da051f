"""What each coefficient is expected to be before any row is seen, from how the runtime works.

A runtime that has a parent is expected to be as its parent turns out, so that it borrows the parent's rows.
"""

from dataclasses import dataclass, replace

from agentsim.profiles.estimates.runtimes import Coefficients

MS, US = 1e-3, 1e-6

# How far a coefficient's logarithm may stray. What the card does is better known than what the host does.
PRIOR_SIGMA = 0.5
PRIOR_SIGMAS = {"layer": 0.25, "request": 0.7, "step": 0.7, "output": 0.7}


@dataclass(frozen=True)
class Prior:
    expected: Coefficients  # one that is zero stays zero
    parent: str | None = None


_SERVER = Coefficients(
    memory=1.12, hbm=0.12, layer=25 * US, compute=0.9, power=0.6, decoding=1.2,
    request=12 * MS, step=0.7 * MS, output=20 * US,
)  # fmt: skip
_GGML = replace(
    _SERVER, memory=1.15, hbm=0.5, compute=1.5, decoding=4, request=3 * MS, step=0.4 * MS, output=100 * US
)
_GGML_METAL = replace(_GGML, hbm=0, power=0, layer=60 * US, compute=1.6, decoding=3)
_ON_CPU = Coefficients(memory=1.2, compute=1.3, request=5 * MS)
# Speech models' matrices are small, and their layers are launched one kernel at a time.
_EAGER = Coefficients(memory=1.5, compute=2, request=10 * MS, launch=250 * US, output=2 * MS)
_WHISPER_CPP = Coefficients(memory=1.2, compute=2.5, request=10 * MS, launch=60 * US, output=1 * MS)

PRIORS = {
    "llm vllm cuda": Prior(_SERVER),
    "llm sglang cuda": Prior(_SERVER, "llm vllm cuda"),
    "llm tensorrt-llm cuda": Prior(
        replace(_SERVER, request=5 * MS, step=0.3 * MS, output=10 * US), "llm vllm cuda"
    ),
    "llm llama.cpp cuda": Prior(_GGML),
    "llm llama.cpp metal": Prior(_GGML_METAL),
    "llm llama.cpp cpu": Prior(replace(_ON_CPU, decoding=1.3)),
    "asr faster-whisper cuda": Prior(replace(_EAGER, request=20 * MS, launch=120 * US, output=1 * MS)),
    "asr faster-whisper cpu": Prior(_ON_CPU),
    "asr whisper.cpp cuda": Prior(_WHISPER_CPP),
    "asr whisper.cpp metal": Prior(replace(_WHISPER_CPP, compute=1.8)),
    "asr whisper.cpp cpu": Prior(_ON_CPU, "asr faster-whisper cpu"),
    "asr onnx cuda": Prior(_EAGER),
    "asr onnx cpu": Prior(_ON_CPU),
    "asr riva cuda": Prior(replace(_EAGER, request=25 * MS, launch=100 * US, output=1 * MS)),
    "tts torch cuda": Prior(replace(_EAGER, launch=350 * US, output=4 * MS)),
    "tts torch metal": Prior(replace(_EAGER, request=50 * MS, launch=700 * US, output=4 * MS, compute=4)),
    "tts torch cpu": Prior(_ON_CPU),
    "tts mlx metal": Prior(replace(_EAGER, request=50 * MS, launch=700 * US, output=4 * MS, compute=4)),
    "tts onnx cuda": Prior(replace(_EAGER, request=30 * MS, output=10 * MS)),
    "tts onnx cpu": Prior(_ON_CPU),
    "tts vllm cuda": Prior(
        Coefficients(memory=1.2, hbm=0.15, compute=1.5, request=15 * MS, launch=50 * US, output=60 * MS)
    ),
    "tts riva cuda": Prior(replace(_EAGER, request=30 * MS, launch=150 * US, compute=10)),
}
