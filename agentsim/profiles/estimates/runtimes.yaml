# The runtimes that can be estimated. `Runtime` in runtimes.py explains the keys.
runtimes:
  vllm: {quantisation: bf16, memory: 1500, batches: true}
  sglang: {quantisation: bf16, memory: 1500}
  tensorrt-llm: {quantisation: bf16, memory: 1500}
  llama.cpp: {quantisation: q4_k_m, memory: 600}
  faster-whisper: {quantisation: f16, memory: 700}
  whisper.cpp: {quantisation: f16, memory: 600}
  onnx: {quantisation: f32, memory: 900}
  torch: {quantisation: f32, memory: 800}
  mlx: {quantisation: f32, memory: 0}
  riva: {quantisation: f16, memory: 3000, batches: true}

other_names:
  trt-llm: tensorrt-llm
  ctranslate2: faster-whisper
  pytorch: torch
  nim: riva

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
