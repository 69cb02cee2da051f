"""Lists the names that llama-cpp's `options` may have. They are our own, so checking needs no library."""

from typing import Any

PAGE = 256  # tokens; llama.cpp sizes a sequence in these
CACHE_BYTES = {"f32": 4, "f16": 2, "q8_0": 34 / 32, "q4_0": 18 / 32}  # a number's, by `type_k` or `type_v`

PLAIN_CONTEXT = {
    "kv_unified": bool,
    "offload_kqv": bool,
    "op_offload": bool,
    "n_ubatch": int,
    "n_threads_batch": int,
    "rope_freq_base": float,
    "rope_freq_scale": float,
}

# llama-server's names and defaults.
SAMPLING: dict[str, Any] = {
    "temperature": 0.8,
    "top_k": 40,
    "top_p": 0.95,
    "min_p": 0.05,
    "repeat_penalty": 1.0,
    "repeat_last_n": 64,
    "frequency_penalty": 0.0,
    "presence_penalty": 0.0,
    "seed": 0,
}

TAKERS = (["flash_attn", "type_k", "type_v", *PLAIN_CONTEXT], list(SAMPLING), ["chat_template_kwargs"])
