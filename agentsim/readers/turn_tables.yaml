# How a platform's report becomes a table with a row for each turn. A path has dots between its keys, and goes through
# any list on its way. A pattern must fit the whole of a value, in any letter case.
#
# - `known_by` has paths and patterns, any of which shows that a record is this platform's report of one call.
# - `call` has the paths of the call's `id`, its `began`, its length in `seconds`, and its `ended_reason`. An `outcome` is
#   a reason that may be the customer's own word, such as payment_failed, and so is never taken for an error.
# - Each of `events` takes the objects at `at` that fit every pattern of `when`, and copies their `cells` to a turn.
# - Events are of one turn if they agree at the path `turn`. With `order`, they are sorted by the first of those times
#   that each has, and every caller's line begins a turn. With neither, the report is one turn.
# - `unit` is that of the delays, in seconds.
#
# A turn's columns are the words of the `caller` and the `agent`; the delays `latency`, `asr`, `llm` and `tts`; and the
# times at which the caller `spoke` and `stopped`, that was `transcribed`, a tool was `called` and `returned`, the agent
# `replied` and `finished`, or the call `began`, `failed` or `ended`.
dograh:
  known_by: {logs.realtime_feedback_events.type: rtf-.*, gathered_context.call_disposition: &broke (pipeline|unexpected)_error}
  call:
    id: [id]
    began: [created_at]
    outcome: [gathered_context.call_disposition]
    seconds: [cost_info.call_duration_seconds, usage_info.call_duration_seconds]
  order: [payload.timestamp, timestamp]
  unit: 1
  events:
    - at: &dograh logs.realtime_feedback_events
      when: {type: rtf-user-transcription, payload.final: "true"}
      cells: {caller: payload.text, spoke: payload.timestamp, stopped: payload.end_timestamp, ended: timestamp}
    - at: *dograh
      when: {type: rtf-bot-text}
      cells: {agent: payload.text, replied: payload.timestamp, finished: payload.end_timestamp, ended: timestamp}
    - at: *dograh
      when: {type: rtf-latency-measured}
      cells: {latency: payload.latency_seconds, replied: timestamp}
    - {at: *dograh, when: {type: rtf-ttfb-metric, payload.processor: .*STTService.*}, cells: {asr: payload.ttfb_seconds}}
    - {at: *dograh, when: {type: rtf-ttfb-metric, payload.processor: .*LLMService.*}, cells: {llm: payload.ttfb_seconds}}
    - {at: *dograh, when: {type: rtf-ttfb-metric, payload.processor: .*TTSService.*}, cells: {tts: payload.ttfb_seconds}}
    - {at: *dograh, when: {type: rtf-function-call-start}, cells: {called: timestamp}}
    - {at: *dograh, when: {type: rtf-function-call-end}, cells: {returned: timestamp}}
    - {at: *dograh, when: {type: rtf-pipeline-error, payload.fatal: "true"}, cells: {failed: timestamp}}
    - {at: gathered_context, when: {call_disposition: *broke}, cells: {failed: call_disposition}}
    - {at: *dograh, when: {type: rtf-node-transition}, cells: {began: timestamp}}

bolna:
  known_by: {latency_data.llm: .*, telephony_data.provider: .*}
  call:
    id: [id]
    began: [initiated_at, created_at]
    ended_reason: [termination_reason, telephony_data.hangup_reason]
    seconds: [conversation_duration, conversation_time]
  turn: turn
  unit: 0.001
  events:
    # Of a turn's partial transcripts, the last is the one that the LLM is given.
    - {at: latency_data.transcriber.turns, cells: {caller: turn_latency.text, asr: turn_latency.audio_to_text_latency}}
    - {at: latency_data.llm.turns, cells: {llm: time_to_first_token}}
    - {at: latency_data.synthesizer.turns, when: {turn: '\d.*'}, cells: {tts: time_to_first_token}} # -1 is the greeting
    - {at: "", when: {status: error}, cells: {failed: status}}

home_assistant:
  known_by: {events.type: run-start}
  call: {}
  unit: 1
  events:
    - {at: events, when: {type: stt-vad-start}, cells: {spoke: timestamp}}
    - {at: events, when: {type: stt-vad-end}, cells: {stopped: timestamp}}
    - {at: events, when: {type: stt-end}, cells: {caller: data.stt_output.text, transcribed: timestamp}}
    - {at: events, when: {type: intent-end}, cells: {agent: data.intent_output.response.speech.plain.speech}}
    - {at: events, when: {type: intent-progress, data.tts_start_streaming: "true"}, cells: {replied: timestamp}}
    - {at: events, when: {type: tts-start}, cells: {replied: timestamp}}
    - {at: events, when: {type: run-end}, cells: {ended: timestamp}}
    # These errors only say that nobody spoke to this satellite.
    - at: events
      when: {type: error, data.code: (?!stt-no-text-recognized|wake-word-timeout|duplicate_wake_up).*}
      cells: {failed: timestamp}
    # A conversation agent that breaks down has its apology spoken, which is quick and no answer.
    - {at: events, when: {type: intent-end, data.intent_output.response.data.code: unknown}, cells: {failed: timestamp}}
