# The calls that `agentsim import` read, as they arrived. Its engines take as long as the log's did, at any
# load. To see what more traffic does, name your own servers or engines as asr, llm and tts.
name: imported
language: en
asr: logged-asr
llm: logged-llm
tts: logged-tts
engines:
  logged-asr:
    kind: modelled
    source: calibrated
    stage: asr
    fixed: 158ms
  logged-llm:
    kind: modelled
    source: calibrated
    stage: llm
    fixed:
      median: 257ms
      p95: 258ms
  logged-tts:
    kind: modelled
    source: calibrated
    stage: tts
    fixed: 124ms
turn_taking:
  preset: livekit
  endpointing: 500ms
  early_llm: true
  barge_in:
    detection: 500ms
  greeting: Marlow Books, hello.
load:
  arrivals:
  - 0s
calls:
  order: listed
  variants: 1
  system_prompt: You answer the phone for Marlow Books. Be brief.
  dialogues:
  - turns:
    - caller: Where is order 48151?
      agent: It left on Tuesday.
      duration: 1.19s
      tool: 409ms
      think: 3.115s
    - caller: Thanks, Quentin.
      agent: You're welcome.
      duration: 1.191s
