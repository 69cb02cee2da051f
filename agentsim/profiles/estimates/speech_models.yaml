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

  parakeet: # `decoder_steps` are for each second of audio
    parakeet-tdt-0.6b-v2: {parameters: 610, layers: 24, decoder_steps: 6}
    parakeet-tdt-0.6b-v3: {parameters: 620, layers: 24, decoder_steps: 6}
    parakeet-ctc-0.6b: {parameters: 610, layers: 24, decoder_steps: 0}
    parakeet-rnnt-0.6b: {parameters: 610, layers: 24, decoder_steps: 16}
    parakeet-tdt-1.1b: {parameters: 1070, layers: 42, decoder_steps: 6}
    parakeet-ctc-1.1b: {parameters: 1070, layers: 42, decoder_steps: 0}
    parakeet-rnnt-1.1b: {parameters: 1070, layers: 42, decoder_steps: 16}

  moonshine: # `encoder` and `decoder` are their parameters
    moonshine-tiny: {encoder: 8, decoder: 19, layers: 6}
    moonshine-base: {encoder: 20, decoder: 41, layers: 8}

  # A voice's `vocoder` is the work of turning one second into sound.
  voice:
    # These two make a sentence in one pass, and nearly all of their work is the vocoder's convolutions.
    kokoro:
      family: kokoro
      parameters: 82
      runtimes: [torch, mlx, onnx]
      layers: 80
      vocoder: {gflop: 51, activations: 1500}
    piper:
      family: piper
      parameters: 16
      runtimes: [onnx]
      layers: 30
      vocoder: {gflop: 5.3, activations: 150}

    # These three read the text in one step, and then decode audio tokens one by one. A codec turns each few into a
    # `chunk` of that many seconds.
    xtts:
      family: xtts
      parameters: 467
      runtimes: [torch]
      decoder:
        text: {parameters: 378, layers: 30}
        token: {parameters: 378, layers: 30}
        tokens_per_second: 21.5
        chunk: 0.93
      vocoder: {gflop: 55, activations: 500}
    orpheus:
      family: orpheus
      parameters: 3300
      runtimes: [vllm]
      decoder:
        text: {parameters: 3300, layers: 28}
        token: {parameters: 3300, layers: 28}
        tokens_per_second: 82
        chunk: 0.34
      vocoder: {gflop: 40, activations: 300}
    magpie:
      family: magpie
      parameters: 357
      runtimes: [riva]
      decoder:
        text: {parameters: 50, layers: 6}
        token: {parameters: 150, layers: 20}
        tokens_per_second: 21.5
        chunk: 0.5
      vocoder: {gflop: 100, activations: 500}

other_names:
  whisper-large: whisper-large-v3
  whisper-turbo: whisper-large-v3-turbo
  parakeet: parakeet-tdt-0.6b-v2
  parakeet-tdt-0.6b: parakeet-tdt-0.6b-v2
  moonshine: moonshine-tiny

# These words in an ASR model's name say how it was packed. Whisper's sizes are also known without its name.
packaging: [whisper, faster, ct2, onnx, ggml, bin, en, nemo]
