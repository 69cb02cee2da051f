# Three engines on two devices, with luck in every cost and every call.
seed: 11
turns: 60
load: {concurrency: 6}
calls:
  system_prompt: You answer the phone for a shop. It is {time}. Be brief.
  think_time: {median: 1s, p95: 2500ms}
  dialogues:
    - turns:
        - {caller: "Where is order {number}?", agent: "One moment. It left on {day}, and it arrives tomorrow."}
        - {caller: Can I change the address?, agent: "Yes. Tell me the new one, and I will pass it on."}
        - {caller: "No, never mind.", agent: Very well. Goodbye.}
    - turns:
        - {caller: Is my invoice paid?, agent: "One moment. It was paid in full, {amount} in all."}
        - {caller: Thank you., agent: You are welcome. Is there anything else?}
asr: ear
llm: brain
tts: voice
devices:
  cpu: {kind: cpu, cores: 2}
  gpu: {kind: gpu, memory: 24GB, sharing: sliced}
engines:
  ear: {kind: modelled, stage: asr, fixed: 120ms, per_audio_second: 20ms, jitter: 20%, device: cpu, slots: 2}
  brain:
    {kind: modelled, stage: llm, fixed: 30ms, per_token: 15ms, per_prompt_token: 0.4ms, per_context_token: 0.01ms,
     batch: {8: 1.6}, token_chars: 5, message_tokens: 4, jitter: 10%, device: gpu}
  voice: {kind: modelled, stage: tts, fixed: {median: 150ms, p95: 300ms}, per_char: 6ms, slots: 1, device: gpu}
  plain: {kind: modelled, stage: tts, fixed: 40ms, per_char: 1ms, device: cpu}
slo: {silence_p95: 2s}
