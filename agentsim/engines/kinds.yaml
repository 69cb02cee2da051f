# Each kind of engine, and the class behind it. A kind's module is imported only when it is named.
kinds:
  faster-whisper: agentsim.engines.local.adapters.whisper:Whisper
  moonshine: agentsim.engines.local.adapters.moonshine:Moonshine
  parakeet: agentsim.engines.local.adapters.parakeet:Parakeet
  llama-cpp: agentsim.engines.local.adapters.llama:Llama
  piper: agentsim.engines.local.adapters.piper:Piper
  kokoro: agentsim.engines.local.adapters.kokoro:Kokoro
  kokoro-torch: agentsim.engines.local.adapters.kokoro_torch:KokoroTorch
  xtts: agentsim.engines.local.adapters.xtts:Xtts
  supertonic: agentsim.engines.local.adapters.supertonic:Supertonic
  openai-asr: agentsim.engines.remote.openai:OpenAiAsr
  openai-llm: agentsim.engines.remote.chat:OpenAiLlm
  openai-tts: agentsim.engines.remote.openai:OpenAiTts
  realtime-asr: agentsim.engines.remote.streaming_asr:RealtimeAsr
  deepgram-asr: agentsim.engines.remote.streaming_asr:DeepgramAsr
  wyoming-asr: agentsim.engines.remote.wyoming:WyomingAsr
  wyoming-tts: agentsim.engines.remote.wyoming:WyomingTts
  modelled: agentsim.engines.modelled.spec:ModelledSpec
  estimated: agentsim.engines.estimated:EstimatedSpec

# These names need no entry under `engines`.
built_in:
  whisper: {kind: faster-whisper}
  moonshine: {kind: moonshine}
  parakeet: {kind: parakeet}
  smollm: {kind: llama-cpp}
  piper: {kind: piper}
  kokoro: {kind: kokoro}
  kokoro-torch: {kind: kokoro-torch}
  xtts: {kind: xtts}
  supertonic-2: {kind: supertonic, steps: 2}
  supertonic-5: {kind: supertonic, steps: 5}
  supertonic: {kind: supertonic}
  # These are only estimated, so they need a card.
  orpheus: {kind: estimated, stage: tts, model: orpheus}
  magpie: {kind: estimated, stage: tts, model: magpie}
  qwen3-tts-0.6b: {kind: estimated, stage: tts, model: qwen3-tts-0.6b}
  qwen3-tts-1.7b: {kind: estimated, stage: tts, model: qwen3-tts-1.7b}
  chatterbox: {kind: estimated, stage: tts, model: chatterbox}
  cosyvoice3: {kind: estimated, stage: tts, model: cosyvoice3}
  voxcpm2: {kind: estimated, stage: tts, model: voxcpm2}
  nemotron-speech-streaming: {kind: estimated, stage: asr, model: nemotron-speech-streaming}
