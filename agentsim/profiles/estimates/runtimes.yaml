# The runtimes that can be estimated. `Runtime` in runtimes.py explains the keys.
runtimes:
  vllm: {quantisation: bf16, memory: 1500, batches: true, host_memory: 3000}
  sglang: {quantisation: bf16, memory: 1500, host_memory: 3000}
  tensorrt-llm: {quantisation: bf16, memory: 1500, batches: true, host_memory: 3000}
  llama.cpp: {quantisation: q4_k_m, memory: 600, host_memory: 400, python: false}
  ollama: {quantisation: q4_k_m, memory: 600, host_memory: 400, python: false, fitted_as: llama.cpp}
  faster-whisper: {quantisation: f16, memory: 700, host_memory: 800}
  whisper.cpp: {quantisation: f16, memory: 600, host_memory: 400, python: false}
  onnx: {quantisation: f32, memory: 900, trims: true, host_memory: 800}
  torch: {quantisation: f32, memory: 800}
  kokoro-fastapi: {quantisation: f32, memory: 800, trims: true}
  cuda-graphs: {quantisation: bf16, memory: 1200}
  nano-vllm: {quantisation: bf16, memory: 1500, batches: true, host_memory: 3000}
  mlx: {quantisation: f16, memory: 0}
  riva: {quantisation: f16, memory: 3000, batches: true, host_memory: 4000, python: false}

other_names:
  trt-llm: tensorrt-llm
  ctranslate2: faster-whisper
  pytorch: torch
  nim: riva
  vllm-omni: vllm
  faster-qwen3-tts: cuda-graphs

# Each local kind's runtime, and its model where its settings do not name one, or name only its files.
local_kinds:
  faster-whisper: {runtime: faster-whisper}
  moonshine: {runtime: onnx}
  parakeet: {runtime: onnx, model: parakeet}
  llama-cpp: {runtime: llama.cpp}
  piper: {runtime: onnx, model: piper}
  kokoro: {runtime: onnx, model: kokoro}
  kokoro-torch: {runtime: torch, model: kokoro}
  xtts: {runtime: torch, model: xtts}
  supertonic: {runtime: onnx, model: supertonic}

# What an LLM's server does by default. Each row that suits the card changes the rows before it. `unless` is a pattern
# for the card's title.
# vLLM's are from `get_batch_defaults` in its engine/arg_utils.py, and Ollama's one slot from its envconfig/config.go.
# SGLang's steps are from its `_handle_gpu_memory_settings`, and its slots the least that `resolve_max_num_reqs` gives.
# TensorRT-LLM's are the defaults of its builder.py.
defaults:
  vllm:
    - {slots: 256, step_tokens: 2048}
    - {from_gb: 70, unless: A100|Spark, slots: 1024, step_tokens: 8192}
    - {from_gb: 160, step_tokens: 16384}
  sglang:
    - {slots: 2048, step_tokens: 2048}
    - {from_gb: 20, step_tokens: 4096}
    - {from_gb: 60, step_tokens: 8192}
    - {from_gb: 160, step_tokens: 16384}
  tensorrt-llm: [{slots: 2048, step_tokens: 8192}]
  llama.cpp: [{context: 2048, step_tokens: 512}]
  ollama: [{slots: 1, step_tokens: 512}]

# By a card's architecture, the formats of weights and caches that a runtime's current version lacks. `all` means
# that it does not run there, and `any` is every architecture. These follow vLLM's pages on installation and
# quantisation, and TensorRT-LLM's support matrix. SGLang shares most of vLLM's kernels, and is taken to be like it.
lacks:
  vllm: &vllm
    any: &gguf-caches [q8_0 cache, q4_0 cache]
    pascal: [all]
    volta: [all]
    turing: [bf16, mxfp4, fp8 cache]
    blackwell: [int8]
    cdna3: [int4, int8, w8a16, nvfp4, nvfp4a16]
  sglang: *vllm
  tensorrt-llm:
    any: *gguf-caches
    pascal: [all]
    volta: [all]
    turing: [all]
    cdna3: [all]
    ampere: [fp8, mxfp4, nvfp4, nvfp4a16]
    ada: [mxfp4, nvfp4, nvfp4a16]
    hopper: [nvfp4, nvfp4a16]
  llama.cpp: &llama {any: [fp8, int8, int4, w8a16, fp8 cache]}
  ollama: *llama
  riva: {pascal: [all], cdna3: [all]}
  whisper.cpp: {any: [fp8, int8, int4, w8a16, mxfp4, nvfp4, nvfp4a16]}
  faster-whisper: {any: [fp8, int4, w8a16, mxfp4, nvfp4, nvfp4a16]} # CTranslate2's compute types
  onnx: {any: [fp8, mxfp4, nvfp4, nvfp4a16]}
  # The voices' own libraries load floats of 16 or 32 bits.
  torch: &floats {any: [fp8, int8, int4, w8a16, mxfp4, nvfp4, nvfp4a16, q8_0, q4_k_m]}
  kokoro-fastapi: *floats
  cuda-graphs: *floats
  nano-vllm: *floats

# For a format that is lacking, the first of these that the runtime has on that card is suggested.
stand_ins:
  bf16: [f16]
  fp8: [w8a16, int8, q8_0, f16]
  int8: [fp8, q8_0, f16]
  w8a16: [fp8, int8, q8_0, f16]
  int4: &narrowest [int4, fp8, int8, q4_k_m, f16]
  mxfp4: *narrowest
  nvfp4: *narrowest
  nvfp4a16: *narrowest
  q8_0: [int8, f16]
  q4_k_m: *narrowest
  fp8 cache: [q8_0 cache, auto cache]
  q8_0 cache: [fp8 cache, auto cache]
  q4_0 cache: [fp8 cache, auto cache]
