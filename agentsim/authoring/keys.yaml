# The description of each key in the files that users write, by class. `agentsim schema` and docs/reference are made
# from it, so run `make reference` after a change. A class inherits the entries of its bases, and then those of `any`.
# Types, ranges and plain defaults come from the code, so a description gives only a default that the code works out.

Scenario:
  name: The title of the reports. A scenario that is read from a file has that file's name instead of the default.
  seed: The same seed plays the same calls on any engines.
  warmup: >-
    Turns that are due in this time are recorded but not scored. By default it is one call's length for a concurrency,
    two for random arrivals or counts, and nothing for a set number of calls.
  duration: >-
    Turns that are due in this span after the warm-up are scored, and for a prediction it is only the least length. By
    default a steady load is scored for 60 s, or a call's length if that is more, and any other load to its end.
  turns: Exactly this many turns are scored. It cannot stand beside `duration`.
  extend_to: >-
    A prediction goes on until it is decided, up to this many turns, and 0 makes its length exact. The default is
    20,000, or 0 with `turns`.
  baseline: Whether each engine, and then one call, is first timed alone, so that slowdown can be reported.
  language: The language of the ASR, the TTS, the callers' voices and the sentence splitter.
  load: >-
    Who calls when. It takes one of `concurrency`, `arrival_rate`, `steps`, `bursts`, `counts` and `arrivals`, and is
    one call by default.
  calls: What the callers say, and what the agent replies.
  turn_taking: >-
    How the agent's framework takes turns with the caller. With no `preset`, the silence is the server's alone, and real
    callers wait longer.
  agent: >-
    A running agent to dial, which answers in place of the engines. Of `turn_taking`, only `timeout`, `stall_timeout`,
    `underrun_gap`, `network`, `barge_in.share` and `barge_in.after` then apply.
  asr: >-
    The speech recogniser: a built-in engine, a name under `engines`, a delay such as `200ms` or a spread. With `none`,
    the caller's text passes straight on.
  llm: >-
    The language model: a built-in engine, a name under `engines`, a delay such as `400ms` or a spread, or `none`. Any
    number of calls wait out a delay at once, and then get the whole reply.
  tts: >-
    The voice: a built-in engine, a name under `engines`, a delay, a spread or a routing policy. The default is `piper`,
    and `--tts` replaces the whole policy.
  engines: >-
    Engines by name, each with a `kind` and that kind's own keys. An entry with a built-in name needs no `kind`, and one
    that no stage uses is never fetched.
  devices: >-
    The hardware that modelled engines share, by name. The one called `cpu` is the host. These change a profile's
    devices, as in `--set devices.gpu.memory=12GB`.
  slo: The service-level objective, whose limits decide the verdict.

Load:
  concurrency: >-
    This many lines are kept busy, each with a new call when its last one ends (a closed loop). Such a load throttles
    itself, since slow replies mean fewer turns.
  arrival_rate: Calls come at random (Poisson) at this rate, however slow the agent is.
  steps: >-
    A concurrency or a rate that changes. The warm-up has the first step's load, and a scenario's `duration` would cut
    the steps short.
  bursts: A few calls come together, after idle time.
  counts: >-
    Calls per interval, from a phone system's export. Each interval gets exactly its count, at seeded random times.
  arrivals: >-
    Calls come at these times from the start of the run. With `calls.order: listed`, the first plays the first dialogue,
    and so on.
  arrivals_from: >-
    The time of day at which `arrivals` begin, so that `capacity` can schedule machines for them. A file of calls sets it.
  scale: >-
    This multiplies the traffic. Listed arrivals are copied, and each copy is moved at random by up to 5 minutes.
    `--concurrency` drops it, and `lines` too.
  lines: >-
    A call that finds this many lines busy is blocked, and does not try again. It counts as unanswered unless
    `slo.blocked_rate` is set. A concurrency takes no `lines`.
  ramp: >-
    Lines open one by one over this time, and `0s` opens them together. Unless you set it, a steady concurrency opens
    over a call's length, or over your `warmup` if that is shorter.
  exact_gaps: >-
    Whether a line's next call begins exactly after the caller's last pause, so that lines may fall into step. Otherwise
    the gap is random, unless a spread of `think_time` keeps them apart. It is true by default only where `ramp` is
    `0s`.
  total_calls: Only this many calls are played, with no warm-up.
  cold_after: >-
    The idle time after which the next turns count as cold. The default is `60s`, or a burst's `idle` if that is
    shorter.

StepSettings:
  duration: How long the step lasts. To see the recovery from a spike, give the steps on both sides a minute or more.
  concurrency: >-
    The lines that are kept busy. A step up opens them over `load.ramp`, and a step down lets the calls in progress
    finish.
  arrival_rate: The rate of random calls, which may be 0. Either every step has this, or every step has a `concurrency`.

Bursts:
  calls: The calls in each burst.
  idle: The time from the end of one burst's last call to the next burst.
  within: The calls of a burst start within this time of each other.
  count: The number of bursts.

Counts:
  file: >-
    A CSV or TSV file with a row for each interval or each call. Asterisk's and FreeSWITCH's `Master.csv`, and
    Asterisk's `queue_log`, need no header.
  column: >-
    The column of calls, or a list of columns to add up. By default it is the one that looks most like the calls
    offered.
  where: >-
    The rows to count, such as `{queue: [Sales, Support]}`.
  each_row: Whether a row is one call or one interval, if agentsim guesses wrong.
  empty: With `zero`, an empty count means no calls. Otherwise it is refused.
  day_first: Whether `02/03/2026` is in March. By default, the order that keeps the file's days closest is used.
  interval: An interval's length. It is needed with `calls`, or where the file does not show it.
  calls: The count for each interval, in place of a `file`.
  start: The time of the first of those intervals.
  clocks_back: The end of each hour that came twice in those counts.
  since: >-
    Only the intervals from this time on are played, such as `09:00` or `2026-03-02 09:00`. A bare time is on the first
    day.
  until: Only the intervals before this time are played.
  busiest: Only the busiest stretch of this length is played.

Calls:
  speakers: >-
    Who each speaker in the transcripts is, where the name does not show it, as in `{0: agent, 1: caller, Supervisor:
    nobody}`. Each channel's number in a recording is a speaker.
  fields: >-
    The transcripts' own names for `speaker`, `text`, `caller`, `agent`, `call` and `order`, as in `{text: asr_text}`.
  keep_brackets: Whether a transcript's `[notes]` and `<tags>` are spoken. By default they are left out.
  dialogues: A list of dialogues, or one or more paths of transcripts, recordings or folders of them.
  order: Whether dialogues are shuffled by the seed, or played as listed. All are played before any comes again.
  replies: >-
    With `scripted`, the LLM decodes as many tokens as the `agent` line has, and that line is spoken. With `generated`,
    its own words are spoken. Either way its prompt holds what the ASR heard.
  system_prompt: >-
    Text, or `{file: prompt.txt}`, which by default is the commonest in the transcripts. Write `{time}` where it changes
    on every turn, and `{call}` where it changes with the caller, since a prompt cache loses all that follows.
  think_time: The caller's pause after a reply.
  slots: >-
    Your own values for slots in the lines, as in `{city: [Graz, Linz]}`, beside the built-in `{name}`, `{amount}`,
    `{date}`, `{day}`, `{time}` and `{number}`. A slot keeps its value through a call, and `{date2}` gives a second one.
  variants: >-
    How many different callers speak each dialogue. A caller's slots are drawn once for each variant, because the audio
    is made before the run.
  voices: >-
    The Piper voices that speak the callers' lines, as names or `.onnx` files. By default they follow `language`, and
    only the English ones have been run.
  channel: >-
    The caller's side of a stereo recording. By default it is the louder, but a file with a speaker on each side is
    refused until you set this.
  chars_per_second: A caller's pace, where no audio is needed.

Dialogue:
  kind: A label for `tts.by_kind`. The bundled dialogues have `menu` and `agent`.
  greeting: What the agent says first, in place of `turn_taking.greeting`.
  turns: The caller's lines, each with the agent's reply.

Exchange:
  caller: What the caller says. It is optional where there is `audio` or `press`.
  press: >-
    Keys that the caller presses in place of speaking, such as `"1234#"`, at 200 ms each. The pipeline skips its
    endpointing and ASR, and tells the LLM `DTMF: 1234#`. An agent of kind `realtime` or `pcm` cannot be sent keys.
  agent: >-
    The reply. It is optional where a real LLM or a dialled agent replies, and one with no letter or digit is skipped.
  audio: >-
    A recording of the caller's line, or a list to play in order. The turn is due when the speech ends, and not when the
    file does.
  audio_start: Where the line begins in a longer recording.
  audio_end: >-
    Where the line ends in a longer recording. Use it to cut off music or another voice, which would count as speech.
  duration: How long the caller speaks, where no audio is needed.
  think: The caller's pause after this reply, in place of `calls.think_time`.
  tool: The agent calls a tool that takes this long before it replies.
  calls_tool: With `true` the agent calls a tool with the usual delay, and with `false` it never does.
  interrupt_after: The caller cuts in this far into the reply.

TurnTaking:
  preset: >-
    A framework's own defaults, which the other keys then change. `pipecat` has Pipecat's turn model, and
    `pipecat-timeout` does not.
  endpointing: The quiet after which the caller's turn is confirmed.
  asr_after: >-
    The quiet after which the ASR starts, which by default is `endpointing`. Set it shorter, and the ASR works during
    the wait.
  transcript_wait: >-
    The least endpointing, for a framework that waits for an ASR which never marks a transcript final. Set it to match
    Pipecat's `ttfs_p99_latency` if you change that.
  long_wait: >-
    What happens when the turn model takes a finished turn for unfinished. A `share` of `0%`, or
    `--set turn_taking.long_wait=null`, switches a preset's off.
  early_llm: >-
    Whether the LLM starts on the transcript at once. The TTS and tools still wait for the turn to be confirmed.
  shortest_sentence: A sentence of fewer characters goes to the TTS with the next.
  first_clause: >-
    The reply's opening goes to the TTS at its first comma, colon, semicolon or dash after this many characters.
  prebuffer: A sentence's audio is held until this much has come.
  greeting: >-
    What the agent says as each call connects, which may have slots. It is work for the TTS, but its wait is reported
    apart from the silence.
  network: The delay each way, so the silence holds it twice.
  transport: What the framework's buffers add at the caller, both ways together. Results count it as `network`.
  framework: >-
    What the framework takes of the host. Modelled engines get the cores that are left, while real engines keep all of
    theirs.
  barge_in: >-
    How callers interrupt. An interrupted turn counts as answered, and the work that nobody heard is reported as wasted.
  tool_calls: >-
    How the agent calls tools. No tool definitions are sent, so put yours in the system prompt for their cost to count.
  timeout: >-
    With no audible answer by then, the turn is cancelled and the caller goes on. A dialled agent's caller hangs up
    instead.
  stall_timeout: A reply that begins and then has no audio for this long has failed.
  underrun_gap: >-
    A longer gap in playback is an underrun. For a dialled agent, set it to what your carrier's jitter buffer hides.

LongWait:
  share: The share of finished turns that are taken for unfinished. Over 5%, the long wait sets the p95 on any hardware.
  endpointing: >-
    The quiet after which such a turn is confirmed. Agents shorten it with Smart Turn's `stop_secs` or LiveKit's
    `max_delay`.

FrameworkCosts:
  cores_per_call: The CPU that a call takes while it is open.
  memory_per_call: The host memory that a call takes.
  memory: The memory of each process. Those that are forked for each call share it.
  processes: >-
    The Python processes that share the calls, each on one core at a time. Once they are full every turn times out, so
    set this to what you deploy.
  max_load: The share of the host's cores beyond which the framework serves no call.

BargeIn:
  share: >-
    The share of replies that the caller interrupts, with their next line or by hanging up. The seed alone chooses
    which, so every engine meets the same interruptions.
  after: How long the reply has been audible when the caller cuts in. By default it is 10% to 75% of the reply's length.
  detection: The agent stops, and cancels its work, after this much of the caller's speech.

ToolCalls:
  share: The share of turns in which the LLM calls a tool, and then replies in a second pass.
  delay: How long the tool takes.
  request: What the LLM's first pass writes. It is always scripted, and stays in the history.
  response: What the tool returns, for the second pass to read.
  filler: >-
    What the agent says as soon as the LLM has asked for the tool. Its first sound ends the silence, so use
    `slo.answer_p95` to limit the wait for the answer itself.

AgentSettings:
  kind: >-
    The protocol: a carrier's media stream (`twilio`), Pipecat's protobuf frames (`pipecat`) or its SmallWebRTC
    (`webrtc`), a LiveKit room (`livekit`), OpenAI's Realtime (`realtime`), bare 16-bit mono samples over a WebSocket
    (`pcm`), or SIP over UDP (`sip`).
  url: >-
    Where to dial: a `ws://` socket, a LiveKit server, or `sip:USER@HOST:PORT`. An `http://` URL is the voice webhook
    for `twilio`, the runner's `/start` for `pipecat`, and the offer endpoint for `webrtc`.
  headers: >-
    Headers that are sent with each call, which `livekit` cannot do. A value is text, or `{env: NAME}` for a secret.
  detect: >-
    What ends a silence. `sound` takes any sound that is 6 dB above the line's noise, for test agents that play tones.
  greeting_wait: The caller speaks after the greeting, or after this long with none.
  opening_wait: >-
    The trial call listens through this much quiet, to learn all that the agent says before the caller speaks. With `0s`
    it takes the first speech for the whole opening.
  reply_ends_after: >-
    This much quiet ends a reply, so set it above the agent's longest pause. A shorter think time is lengthened to it.
  answer_timeout: A call that has not connected by then counts as refused.
  process: The agent's process id or name on this machine, whose CPU and memory are then sampled.
  diallers: >-
    The processes that share the calls. By default there is one for each 50 calls (15 for `webrtc`, 2 for `livekit`), up
    to the cores.
  dialect: The carrier whose messages are sent, which is Twilio by default.
  auth_token: >-
    The token that signs requests in `X-Twilio-Signature`, as `{env: NAME}`. The other carriers' signatures cannot be
    made.
  stream_url: The socket to dial, in place of the one that the webhook or the runner names.
  stream_attributes: >-
    The attributes of a `<Stream>` that choose the audio's format, for a bare socket. Telnyx has `codec` and
    `bidirectionalCodec`, and Plivo has `contentType`, as in `{contentType: "audio/x-l16;rate=16000"}`.
  parameters: >-
    Values for the agent. They are added to the carrier's `start` message (for Plivo, in `extra_headers`), or sent as
    the `body` for Pipecat's runner, the `request_data` of a WebRTC offer, or a LiveKit job's metadata.
  from_number: The caller's number, in place of a fictional one.
  to_number: The number that was called, in place of a fictional one.
  sample_rate: The rate of the caller's audio, which is 16000 by default and must be a multiple of 50.
  reply_sample_rate: >-
    The rate of the agent's audio, which by default is `sample_rate`. A wrong rate cannot be detected, so listen to a
    recording.
  first_message: Text, or a mapping for JSON, that is sent before any audio.
  api_key_env: The environment variable that holds the API key.
  session: >-
    Fields that are added to the `session.update`, as in `{instructions: Be brief.}`.
  username: The user that answers a digest challenge.
  password: >-
    The password for that challenge, as `{env: NAME}`.
  media_host: The host that takes the agent's audio, if it is not the one in `url`.
  agent_name: The LiveKit agent to dispatch. An agent with no name joins by itself.

FromEnvironment:
  env: The environment variable that holds the secret.

Routing:
  engine: The engine that speaks whatever nothing else claims.
  by_kind: >-
    An engine for each `kind` of dialogue, as in `{menu: piper}`.
  cache: Sentences that are played from memory. Each sentence is looked for here before it joins a queue.
  overflow: >-
    Where a sentence goes if it waits too long. This acts on agentsim's own queue, which a server or a modelled engine
    has only if you set its `slots`.
  order: >-
    The order of the queue. `deadline` first serves whoever will soonest be without audio, so first sentences go ahead.
  background: Speech that is rendered over and over for no caller, as voicemail would be.

Cache:
  phrases: Sentences that are rendered before the run and never evicted. They must match exactly, but for white space.
  greeting_and_filler: Whether the greeting and the filler are rendered beforehand too, without being listed.
  learn: >-
    How many more sentences are kept as they are spoken, of which the least recently played is dropped. Such a cache
    begins empty, so allow a long `warmup`. A sentence is a hit only once it has been said at two different places in
    the dialogues.
  render_with: >-
    The engine whose voice everything in the cache has, which by default is the call's. One that only renders `phrases`
    is unloaded before the run.

Overflow:
  engine: The engine that takes a sentence which has waited too long.
  after: How long a sentence is queued before it moves.
  stay: Whether the rest of the reply follows, so that the voice does not change back.

BackgroundSettings:
  engine: >-
    The engine that renders it. A local one takes a share of the cores, so the others get fewer `threads` by default.
  text: What is rendered.
  pause: The rest between one rendering and the next.

Device:
  kind: What the device is. Busy threads share a CPU's cores equally, and a GPU goes by its `sharing`.
  cores: The cores of a CPU, which must have this key.
  sharing: >-
    How a GPU is shared. With `serial`, the default, it runs one step at a time as Metal does, and with `sliced` running
    steps share its time equally as CUDA processes do. With `mps` they overlap, and each is slowed by the others'
    `occupancy`.
  switching: The share of a sliced GPU's time that is lost while more than one step runs.
  memory: The device's memory. A stack that needs more is not run, and its verdict is `does_not_fit`.
  shares_memory_with: The device whose memory this one uses, for unified memory.

Slo:
  silence_p50: The limit on the median silence.
  silence_p90: The limit on the silence that 90% of turns stay within.
  silence_p95: The limit on the silence that 95% of turns stay within. A pass needs at least 59 turns.
  silence_p99: The limit on the silence that 99% of turns stay within. A pass needs at least 299 turns.
  answer_p95: >-
    The limit on the p95 of the time until the answer itself, after any filler. It is refused for a dialled agent, whose
    audio does not tell the two apart.
  underrun_rate: The most replies that may have a gap in playback. A reply that never came counts as one.
  blocked_rate: >-
    The most calls that may find all of `load.lines` busy. Blocked calls then count against this limit alone.

Settings:
  device: >-
    Where it runs: `cpu`, `cuda`, `cuda:N` (as `nvidia-smi` counts), `mps` or `coreml`. `auto` takes a GPU that the
    library can use, and otherwise the CPU. A device that you name and do not get ends the run with status 1.
  threads: >-
    Each replica's threads, which also set `OMP_NUM_THREADS`. By default the engines share the cores equally (on a Mac,
    the performance cores). Keep the sum within the cores, since llama.cpp's threads spin while they wait.
  replicas: >-
    The processes, each with its own copy of the model. An ASR or TTS replica serves one request at a time. `per_call`
    gives each call its own, up to 4,096, all loaded before the run.
  python: >-
    Another interpreter to run it in, for libraries that clash. That needs only Python 3.11, numpy and the library.
  options: Arguments for the library. A wrong name is refused as the scenario is read.

OnnxSettings:
  provider_options: >-
    Options for onnxruntime's CUDA or Core ML provider, such as `{ModelFormat: MLProgram}`.

WhisperSettings:
  model: >-
    A hub id or a folder, with a CTranslate2 model or a safetensors checkpoint to convert. Whisper pads its input to 30
    s, so a short line costs nearly as much as a long one.
  options: >-
    Arguments for the library. The defaults make one pass, as a live call needs: `beam_size: 1`, `temperature: 0`,
    `without_timestamps: true`, `condition_on_previous_text: false` and the scenario's `language`, which `null` detects
    instead. `compute_type` is `int8` on the CPU and `float16` on a card.

MoonshineSettings:
  model: >-
    A hub id or a folder. The default and the larger `moonshine-base-ONNX` know only English. Moonshine pads nothing,
    and cuts speech of over 30 s into equal passes.
  tokens_per_second: The most tokens for each second of speech, which ends a transcript that repeats itself.

ParakeetSettings:
  model: >-
    A TDT, RNN-T or CTC model that is laid out for onnx-asr. The default is `istupakov/parakeet-tdt-0.6b-v2-onnx` for
    English, and `v3` for its 24 other European languages.
  quantisation: With `int8`, the model's 8-bit graphs are used.

LlmSettings:
  max_tokens: The longest generated reply.
  context: >-
    The most tokens that a call holds. A longer call loses its oldest exchanges, and a context too small for one turn is
    refused.
  sequences: >-
    The calls that a replica's KV cache holds, by default one for each call up to 256. With more calls, the one that has
    been idle longest is evicted. The cache is allocated at the start, for `sequences` × `context` tokens.

LlamaSettings:
  model: >-
    A GGUF file, a folder or a hub id. A safetensors checkpoint of Llama, Qwen 2.5 or Qwen 3 is converted to Q8_0, and
    any other model needs a GGUF.
  file: The GGUF within `model`, or the first part of a split one.
  gpu_layers: The layers on the GPU, which by default are all of them.
  options: >-
    Arguments for sampling, the context and the chat template. The defaults are `temperature: 0.8`, `top_k: 40`, `top_p:
    0.95`, `min_p: 0.05`, `repeat_penalty: 1` and `repeat_last_n: 64`, with `enable_thinking: false` in
    `chat_template_kwargs`. `type_k` and `type_v` take `f32`, `f16`, `q8_0` or `q4_0`.

PiperSettings:
  voice: A voice of `rhasspy/piper-voices`, or an `.onnx` file with its `.onnx.json`. The voice decides the language.
  options: Arguments for the library. A sentence's length varies a little unless `noise_w_scale` is 0.

KokoroSettings:
  model: An `.onnx` file, a folder or a hub id.
  file: The graph within `model`.
  voice: A voice's name or a `.bin` file, in the scenario's language.
  trim: Whether the quiet around the speech is cut, as kokoro-onnx does.
  pass_phonemes: The longest pass through the model. Fewer phonemes bring the first audio sooner.

KokoroTorchSettings:
  model: >-
    A hub id or a folder. It speaks `en`, `es`, `fr`, `hi`, `it` and `pt`, and also `ja` and `zh` with `misaki[ja]` or
    `misaki[zh]`.
  voice: >-
    A voice's name or a `.pt` file, by default the usual one for the scenario's language. Those that start with `bf_` or
    `bm_` are British.
  trim: Whether the 320 ms of quiet before the speech is cut. The library sends it, and it counts as silence.

XttsSettings:
  model: A hub id or a folder. Chinese, Japanese and Korean need `coqui-tts[zh]`, `[ja]` or `[ko]`.
  speaker: One of the model's own voices, by default its first.
  reference: A recording of six seconds or more, whose voice is cloned once as the engine loads.
  accept_licence: >-
    Whether you accept the non-commercial Coqui Public Model License. Nothing is fetched without this or
    `COQUI_TOS_AGREED=1`.
  options: >-
    Arguments for cloning, streaming and sampling. Audio comes in chunks of about 0.9 s. A `stream_chunk_size` under 20
    brings the first one sooner, but costs more in all.

SupertonicSettings:
  model: >-
    A hub id or a folder. For the first, English-only model, set `options: {lang: null}`.
  voice: A voice's name, or a `.json` style.
  steps: The passes of the denoiser, which trade quality for speed.

ServerSettings:
  url: >-
    The server's address: `http(s)://HOST/v1` for OpenAI's protocols, `ws(s)://HOST/v1/realtime` for `realtime-asr`,
    `ws(s)://HOST/v1/listen` for `deepgram-asr`, and `tcp://HOST:PORT` or `unix:///PATH` for Wyoming. A `user:password@`
    is sent as basic authentication.
  model: The server's name for the model. By default none is sent.
  slots: >-
    The most requests at once, with no limit by default. Set it to what the server really serves at once, and the wait
    moves into agentsim's queue, where the report shows it.
  process: >-
    The id or name of a server on this machine, such as `vllm`, whose CPU and memory are then sampled. Of several
    matches, the one on the URL's port is taken.
  device: What the server runs on, such as `cuda`. It is taken on trust.
  warmup_timeout: The limit on the first requests, which check that the server works.
  options: More fields for every request, which are sent as they are. Deepgram's go in the query.
  runtime: The software behind the URL, such as `vllm`. Only an estimate reads it.
  quantisation: The precision of the server's weights. Only an estimate reads it.

HttpSettings:
  api_key_env: The environment variable that holds the key, which is sent as a bearer token or as Deepgram's `Token`.
  headers: >-
    Headers for every request. A value is text, or `{env: NAME}` for a secret.

ChatSettings:
  max_tokens: The longest generated reply. It is sent as `max_completion_tokens` where that is required.
  prefix_cache: >-
    What the server's prompt cache may reuse, which agentsim sets by a random mark in each prompt. With `shared` all
    calls reuse the system prompt, with `per_call` a call reuses only its own turns, and with `none` nothing is reused.
  tensor_parallel: The cards that the server splits the model across. Only an estimate reads it.
  context: The most tokens that a call holds. Only an estimate reads it.
  kv_cache_dtype: The precision of the server's KV cache. Only an estimate reads it.

OpenAiTtsSettings:
  voice: The server's name for the voice. By default none is sent.
  format: The audio to ask for, which should be what your agent asks for. `pcm` is 16-bit, little-endian and mono.
  sample_rate: >-
    The rate of `pcm`, unless Content-Type gives one. With a wrong rate, the reply's length and its underruns are wrong.

WyomingAsrSettings:
  stream: Whether the audio is sent as it is spoken, as a satellite sends it.

WyomingTtsSettings:
  voice: The server's name for the voice. By default none is sent.
  speaker: The speaker, for a voice that has several.

Costs:
  model: A label for the result.
  source: Where the costs came from, as a label for the result.
  fixed: The cost of each request.
  per_step: The cost of each step, however many requests share it.
  batch: >-
    A batch's cost by its size, where one request costs 1, as in `{2: 1.2, 8: 2.4}`. Straight lines join the points, and
    past the last one it grows in proportion. An ASR or TTS engine batches only if it has this.
  host: Costs that are paid on a core of the host before each step, while the device is free for others.
  scale: A factor on every time.
  jitter: The sigma of a lognormal factor on each request's costs.
  device: A name under `devices`, or a list that the replicas take in turn. With none, the engine shares nothing.
  replicas: >-
    The copies of the engine, or `per_call` for one in each call. With a list of devices, the default is one for each.
  tensor_parallel: >-
    How many of its devices one replica spans. A step occupies them all, and they share its memory evenly.
  slots: The requests that a replica serves at once, or an LLM's KV sequences. There is no limit by default.
  threads: The cores that a request keeps busy.
  occupancy: >-
    The share of a card that its kernels fill, where the card has `sharing: mps`.
  crowding: >-
    How much slower than its fair share it runs beside other busy threads. `{1: 1.1, 2: 3}` means 1.1 times beside one,
    and 3 times beside two or more.
  memory: A replica's weights.
  host_memory: What each replica's processes take of the host's memory.
  python: Whether a replica is a Python process, whose host time runs on one core at a time.
  memory_per_request: Each request's working memory.
  options: These are taken, as by every engine, and have no effect.

HostCosts:
  fixed: The host's time for each request. It passes before the request joins a batch, so it holds up no other.
  per_step: The host's time for each step.
  per_token: The host's time for each token that an LLM decodes.
  per_prompt_token: The host's time for each prompt token of an LLM.
  per_audio_second: The host's time for each second of speech that an ASR hears.
  per_char: The host's time for each character of a transcript or a sentence.

AsrCosts:
  per_audio_second: The cost of each second of speech.
  per_char: The cost of each character of the transcript.
  streaming: >-
    Each piece of speech of this length is a step as soon as it has been spoken, and `fixed` is paid when the transcript
    is asked for. That work adds to the silence only if the ASR falls behind.
  window: A longer clip pays the fixed costs once for each window of this length.

LlmCosts:
  per_token: The cost of decoding a token. A step pays it times the `batch` curve, or once at any size if there is none.
  per_prompt_token: The cost of each prompt token that is not in the cache.
  per_context_token: The cost, in each step, of each token that the sequence already holds.
  batching: >-
    Whether requests share steps (continuous batching). They do by default where there is a `device`, `batch` or
    `kv_tokens`.
  context: The most tokens that a call holds. There is no limit by default.
  kv_tokens: >-
    The KV cache is a paged pool of this many tokens, as in vLLM, and `auto` gives it all the memory that is left. When
    it is full, the longest idle calls are evicted, and then requests wait.
  max_tokens: This has no effect, since a modelled LLM always says the script.
  token_chars: A digit, a mark or up to this many letters count as a token. By default a token is a word.
  message_tokens: The tokens that the chat template adds to each message.
  memory_per_call: >-
    The memory for each call, up to `slots`. With random arrivals, the calls counted are their mean number plus three
    standard deviations.
  memory_per_token: >-
    The KV cache's memory for a token. Without `kv_tokens` it is taken at the start for `slots` × `context` tokens, as
    llama.cpp does.
  caches_reply: >-
    Whether its last reply stays in the cache. With `false`, each turn reads that reply again, as a server does in a
    measured run.

TtsCosts:
  per_char: The cost of each character. Other scripts are counted by how long they take to say in English characters.
  chars_per_second: The pace of the speech.
  digit_chars: How many characters a digit counts for.
  leading_silence: The quiet before each sentence.
  trailing_silence: The quiet after each sentence.
  chunk: This much audio is streamed at a time. By default a sentence comes whole.
  per_earlier_second: What a chunk pays for each second of the sentence before it, as in XTTS.

EstimatedSettings:
  model: An LLM's hub id, Ollama tag, GGUF file or folder with a `config.json`, or a speech model's name or hub id.
  runtime: >-
    The software that runs the model, such as `vllm`, `llama.cpp` or `onnx`. The default is the model's first that can
    use the card.
  quantisation: >-
    The precision of the weights, such as `bf16`, `fp8`, `int4` or `q4_k_m`. The default is the model's own, or the
    runtime's usual one.
  device: >-
    `auto` is the first card, `cuda:1` adds a second of the same kind, and `cpu` is the host. A list puts a replica on
    each.
  replicas: The processes, each with its own copy of the weights, or `per_call` for one in each call.
  slots: >-
    The requests that a replica serves at once. An LLM's default is its server's own, which is one for each call on
    llama.cpp and 1 on Ollama. Speech has 64 (1,024 if it is live) on `vllm`, `tensorrt-llm`, `nano-vllm` and `riva`,
    and 1 on the others, which need `replicas`.
  threads: The threads of an engine on the CPU, which are 4 by default.

EstimatedAsr:
  streaming: Parakeet and Nemotron hear pieces of this length as they are spoken. Nemotron's default is `320ms`.

EstimatedLlm:
  tensor_parallel: The model is split across this many cards, from `device` on. On llama.cpp they add only memory.
  context: >-
    The most tokens that a call holds, which by default is the longest call, from 4,096 (2,048 on llama.cpp). More than
    the model takes is refused. Give Ollama as much with `OLLAMA_CONTEXT_LENGTH`.
  step_tokens: The most tokens in one step, prompts included. The default is the runtime's own on that card.
  kv_cache_dtype: >-
    The precision of the KV cache, which is 16 bits by default. `fp8` halves it, and llama.cpp and Ollama have `q8_0`
    and `q4_0` instead.

EstimatedTts:
  trim: >-
    Whether the 320 ms of quiet before Kokoro's speech is cut to 50 ms. It is by default on `onnx` and `kokoro-fastapi`.
  steps: The passes of the voice's denoiser, if it has one. The default is 8 for Supertonic, and otherwise 10.

Profile:
  format: The version of the file's format, which is 1.
  name: The profile's name in reports.
  date: When it was made.
  card: >-
    A card that `agentsim cards` lists. A model that `engines` lacks is estimated on it, and with no card is refused.
  machine: The machine that was measured, as a result describes it.
  notes: Doubts that every prediction repeats.
  devices: The hardware that the engines share, by name.
  caller_chars_per_second: The callers' pace when it was calibrated.
  engines: The engines, by name.

ProfiledEngine:
  describes: >-
    The kind and settings that were measured, as a scenario would write them. A scenario's engine gets the entry for the
    same model, runtime and quantisation with the most alike settings.
  costs: The keys of a modelled engine.
  fast: >-
    The costs that differ at the fast end of the range, such as `{"scale": 0.9}`.
  slow: The costs that differ at the slow end of the range.
  figures: Where each key of `costs` came from.
  most_work: >-
    The largest request that was calibrated, in seconds of speech, tokens or characters. A run that goes far beyond it
    cannot pass.
  most_at_once: The most requests that were calibrated together.
  fit_error: >-
    The mean absolute error as a fraction, for requests `alone`, in `mixes`, in `audio_length` and against `benchmarks`.
  trials: The number of trials that were fitted.
  versions: The versions of the libraries that were measured.
  tools: The benchmark tools whose results corrected its estimate, with `calibrate --from`.

CostSource:
  source: What kind of figure it is.
  note: The publication of a published figure, or the reasoning for an assumed one.

Card:
  title: The card's name in reports, which by default is its key.
  architecture: >-
    The generation, which decides the runtimes and formats that it can use. A card without one gets a wide range.
  memory_gb: Its memory, in the GB of a data sheet (GiB).
  usable: The share of that memory which engines may take.
  bandwidth_gbs: Its memory bandwidth, in GB/s.
  hbm: Whether its memory is HBM. Such a card is assumed to have twice the usual host.
  fp16_tflops: Its dense FP16 rate. Sheets often quote twice this, "with sparsity".
  fp16_fp32acc_tflops: Its FP16 rate where summing in FP32 is slower, as on GeForce cards.
  fp32_tflops: Its FP32 rate.
  watts: Its power limit. Without it the range is wide, and 0.7 W is assumed for each FP16 TFLOPS.
  link_gbs: The speed of its link to another card, one way, in GB/s. The default is what PCIe 4 gives in practice.
  board_cores: The cores of a CPU that shares its memory.

Voice:
  parameters: All of its parameters, in millions, which set its memory.
  runtimes: What can serve it, with the default first.
  quantisation: Its published precision.
  language_model: The model that writes audio codes, if it has one.
  frames_per_second: The frames of codes in a second of audio.
  codebooks: The steps in a frame, which the predictor takes if there is one.
  predictor: A small model that fills in each frame.
  first_chunk: The frames in a chunk. Without it, each sentence comes whole.
  denoiser: A flow-matching model that runs before the decoder.
  steps: The denoiser's passes.
  decoder: The codec or vocoder that makes the sound.
  leading_silence: The quiet before its speech, unless that is trimmed.
  server: The runtime that is assumed of a server whose entry names none.

CodeModel:
  parameters: The parameters that each step reads, in millions.
  layers: Its transformer layers.
  kv_width: Its KV heads times the size of one.
  positions: The positions in a step, which classifier-free guidance doubles.

AudioDecoder:
  parameters: The parameters that each pass reads, in millions.
  layers: The blocks that each pass goes through.
  gflop: Its arithmetic for a second of audio.
  activations: The MB that it moves for a second of audio.

Rating:
  naturalness: How natural the voice sounds, out of 10.
  source: Where that rating came from.
  clones: Whether it can clone a voice.
  commercial: Whether it is free for commercial use.
  licence: Its licence, in words.

any:
  stage: The stage that the engine plays.
  step_tokens: The most tokens in one step, prompts included.
  prefix_cache: >-
    With `shared`, the default, a request pays only for what is new since its call's last turn, and all calls share the
    system prompt. With `per_call` each call also pays once for the system prompt, and with `none` every request pays
    for its whole prompt.
