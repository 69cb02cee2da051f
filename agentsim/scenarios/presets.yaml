# Each framework's defaults, from the source of pipecat-ai 1.14.0 and livekit-agents 1.8.10, as `turn_taking` keys.
# Where a turn model decides, these are the waits after it finds the caller finished. When it doubts that, Pipecat
# waits 3 s and LiveKit 2.5 s, which no key expresses.
pipecat: &pipecat
  # VAD_STOP_SECS is 0.2 (audio/vad/vad_analyzer.py), and SegmentedSTTService starts there. Silero's windows and the
  # line's packets add to it: the stop came a median of 217 ms after the last word of 71 clips. Pipecat then took
  # 25 ms longer than agentsim over the rest of a turn, on a 2.0 GHz Xeon.
  asr_after: 245ms
  prebuffer: 500ms # TTSService.chunk_size (services/tts_service.py), by which HTTP services read
  barge_in: {detection: 200ms} # VAD_START_SECS
  # default_user_turn_stop_strategies (turns/user_turn_strategies.py) runs Smart Turn from the VAD's stop, beside the
  # ASR. The source cannot say how long that takes: 195 ms on that Xeon, and Pipecat's own 15.
  endpointing: 430ms

pipecat-timeout:
  <<: *pipecat
  # SpeechTimeoutUserTurnStopStrategy, in Smart Turn's place, waits user_speech_timeout, 0.6 s, from the VAD's stop.
  endpointing: 820ms

livekit:
  # min_delay in _STREAMING_ENDPOINTING_DEFAULTS (voice/turn.py), as AgentSession has a TurnDetector by default.
  # It is 0.5 s without one.
  endpointing: 300ms
  asr_after: 250ms # min_silence_duration (inference/vad.py)
  early_llm: true # _PREEMPTIVE_GENERATION_DEFAULTS (voice/turn.py): enabled, without preemptive_tts
  shortest_sentence: 20 # min_sentence_len (tokenize/blingfire.py)
  barge_in: {detection: 500ms} # min_duration in _INTERRUPTION_DEFAULTS (voice/turn.py)
