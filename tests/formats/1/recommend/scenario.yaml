# Written by `agentsim recommend`, with its dialogues read in.
name: plans
asr: 150ms
llm: 200ms
tts: plain
engines:
  plain:
    kind: modelled
    stage: tts
    fixed: 200ms
    slots: 1
    device: gpu
devices:
  gpu:
    kind: gpu
    memory: 24000MB
slo:
  silence_p90: 1.5s
load:
  concurrency: 3
seed: 5
warmup: 5s
turns: 150
calls:
  dialogues:
  - turns:
    - caller: Where is order {number}?
      agent: It arrives tomorrow.
    - caller: Thank you.
      agent: You are welcome.
  think_time: 1s
