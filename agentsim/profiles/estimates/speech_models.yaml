# The speech models that can be estimated, by architecture. The function of that name in speech_models.py counts a
# model's work from these sizes. Parameters are in millions, and activations in MB.
models:
  whisper:
    whisper-tiny: {width: 384, encoder_layers: 4, decoder_layers: 4}
    whisper-base: {width: 512, encoder_layers: 6, decoder_layers: 6}
    whisper-small: {width: 768, encoder_layers: 12, decoder_layers: 12}
    whisper-medium: {width: 1024, encoder_layers: 24, decoder_layers: 24}
    whisper-large-v2: {width: 1280, encoder_layers: 32, decoder_layers: 32}
    whisper-large-v3: {width: 1280, encoder_layers: 32, decoder_layers: 32}
    whisper-large-v3-turbo: {width: 1280, encoder_layers: 32, decoder_layers: 4}
    distil-large-v2: {width: 1280, encoder_layers: 32, decoder_layers: 2}
    distil-large-v3: {width: 1280, encoder_layers: 32, decoder_layers: 2}

  conformer: # `decoder_steps` are for each second of audio. One with a `chunk` always hears live, in such pieces.
    parakeet-tdt-0.6b-v2: {family: parakeet, parameters: 610, layers: 24, decoder_steps: 6}
    parakeet-tdt-0.6b-v3: {family: parakeet, parameters: 620, layers: 24, decoder_steps: 6}
    parakeet-ctc-0.6b: {family: parakeet, parameters: 610, layers: 24, decoder_steps: 0}
    parakeet-rnnt-0.6b: {family: parakeet, parameters: 610, layers: 24, decoder_steps: 16}
    parakeet-tdt-1.1b: {family: parakeet, parameters: 1070, layers: 42, decoder_steps: 6}
    parakeet-ctc-1.1b: {family: parakeet, parameters: 1070, layers: 42, decoder_steps: 0}
    parakeet-rnnt-1.1b: {family: parakeet, parameters: 1070, layers: 42, decoder_steps: 16}
    nemotron-speech-streaming: {family: nemotron, parameters: 620, layers: 24, decoder_steps: 16, chunk: 0.32}

  moonshine: # `encoder` and `decoder` are their parameters
    moonshine-tiny: {encoder: 8, decoder: 19, layers: 6}
    moonshine-base: {encoder: 20, decoder: 41, layers: 8}

# `Voice` in speech_models.py explains these keys. A name's first word is its family.
voices:
  # These make a sentence in one pass.
  kokoro:
    parameters: 82
    runtimes: [torch, mlx, onnx, kokoro-fastapi]
    server: kokoro-fastapi
    leading_silence: 320ms
    decoder: {parameters: 82, layers: 50, gflop: 51, activations: 1500}
  piper:
    parameters: 16
    runtimes: [onnx]
    decoder: {parameters: 16, layers: 30, gflop: 5.3, activations: 150}
  supertonic:
    parameters: 99
    runtimes: [onnx]
    denoiser: {parameters: 64, layers: 10, gflop: 5, activations: 60}
    steps: 8
    decoder: {parameters: 35, layers: 15, gflop: 5.5, activations: 80}

  # These are a language model over audio codes, and then a decoder.
  xtts:
    parameters: 467
    runtimes: [torch]
    language_model: {parameters: 378, layers: 30}
    frames_per_second: 21.5
    first_chunk: 20
    decoder: {parameters: 26, layers: 20, gflop: 55, activations: 500}
  orpheus:
    parameters: 3300
    runtimes: [tensorrt-llm, vllm]
    language_model: {parameters: 3300, layers: 28}
    frames_per_second: 11.72
    codebooks: 7
    first_chunk: 4
    decoder: {parameters: 20, layers: 20, gflop: 40, activations: 300}
  magpie:
    parameters: 357
    runtimes: [riva]
    language_model: {parameters: 110, layers: 12, kv_width: 768, positions: 2}
    frames_per_second: 21.5
    codebooks: 8
    predictor: {parameters: 5, layers: 1, positions: 2}
    first_chunk: 11
    decoder: {parameters: 32, layers: 30, gflop: 100, activations: 500}
  qwen3-tts-0.6b: &qwen3
    parameters: 1080
    runtimes: [vllm, cuda-graphs, torch]
    quantisation: bf16
    language_model: {parameters: 440, layers: 28}
    frames_per_second: 12.5
    codebooks: 15 # the language model writes the first of the 16
    predictor: {parameters: 80, layers: 5}
    first_chunk: 6 # its servers send from 2 to 8
    decoder: {parameters: 115, layers: 30, gflop: 70, activations: 600}
  qwen3-tts-1.7b:
    <<: *qwen3
    parameters: 2090
    language_model: {parameters: 1410, layers: 28}
  chatterbox: # its library does not stream
    parameters: 800
    runtimes: [torch, vllm]
    language_model: {parameters: 510, layers: 30, positions: 2}
    denoiser: {parameters: 71, layers: 70, gflop: 45, activations: 200}
    decoder: {parameters: 60, layers: 30, gflop: 35, activations: 500}
  cosyvoice3: # each chunk is denoised together with the sample of its voice, and waits for that to fill a block
    parameters: 860
    runtimes: [vllm, torch]
    language_model: {parameters: 365, layers: 24, kv_width: 128}
    first_chunk: 38
    denoiser: {parameters: 330, layers: 22, gflop: 250, activations: 500}
    decoder: {parameters: 21, layers: 20, gflop: 35, activations: 500}
  voxcpm2: # a frame is a patch of latents, which its predictor denoises in 10 steps
    parameters: 2380
    runtimes: [vllm, nano-vllm, cuda-graphs, torch]
    quantisation: bf16
    language_model: {parameters: 1900, layers: 48, kv_width: 256}
    frames_per_second: 6.25
    codebooks: 10
    predictor: {parameters: 210, layers: 12, positions: 22}
    first_chunk: 2
    decoder: {parameters: 50, layers: 15, gflop: 100, activations: 800}

other_names:
  whisper-large: whisper-large-v3
  whisper-turbo: whisper-large-v3-turbo
  parakeet: parakeet-tdt-0.6b-v2
  parakeet-tdt-0.6b: parakeet-tdt-0.6b-v2
  moonshine: moonshine-tiny
  nemotron: nemotron-speech-streaming
  nemotron-asr-streaming: nemotron-speech-streaming
  nemotron-speech-streaming-0.6b: nemotron-speech-streaming
  nemotron-3.5-asr-streaming-0.6b: nemotron-speech-streaming

other_voices: {qwen3tts: qwen3-tts-0.6b, cosyvoice: cosyvoice3}

# These words in an ASR model's name say how it was packed. Whisper's sizes are also known without its name.
packaging: [whisper, faster, ct2, onnx, ggml, bin, en, nemo, mlx]
