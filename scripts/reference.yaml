# The words around the tables of docs/reference, which reference.py writes. A class is named from the package down.
# One that is listed under `elsewhere` gets those words in place of a table.

README:
  title: Reference
  about: These pages are made from the code, so they list everything that this version takes and writes.

options:
  title: Commands and options
  holds: Every command, with its arguments and options.
  about: |
    `agentsim COMMAND --help` prints the same descriptions, and `agentsim --version` prints the version.

    `--seed`, `--asr`, `--llm` and `--tts` set the [scenario key](scenario.md) of that name, and `--duration` and `--turns`
    replace each other. In `--set`, a value that starts with a bracket or a quote is YAML, a number in the key picks an item
    of a list, and paths are relative to the current folder. A folder that holds a result is refused as `--out`, unless you
    add `--overwrite` or repeat a plan that was cut short.

scenario:
  title: Scenario keys
  holds: Every key of a scenario, and the frameworks' presets.
  about: |
    A scenario is a YAML or JSON file. Unknown keys are errors, and paths are relative to the file that names them.
    `--set dotted.key=value` changes any key from the command line. The keys under `engines` have
    [a page of their own](engines.md), and `agentsim schema` prints them all as a JSON Schema for your editor.

    | type | examples |
    |---|---|
    | duration | `300ms`, `1.2 s`, `5min`, `1h` |
    | spread | a duration, or a lognormal one such as `{median: 600ms, p95: 2s}` |
    | size | `300MB`, `24GB`, `512KiB`, `24GiB` |
    | rate | `2/s`, `12/min`, `600/h` |
    | share | `1%` |
  sections:
    Top level: {class: scenarios.schema:Scenario, root: ""}
  elsewhere: {FromEnvironment: &secret "`{env: NAME}`"}
  presets: >-
    `turn_taking.preset` sets these keys. [presets.yaml](../../agentsim/scenarios/presets.yaml) derives each value from
    the framework's own defaults. A key under `with_engine` is set only where the ASR or the main TTS engine is of that kind.

stages: {asr: an ASR engine, llm: an LLM engine, tts: a TTS engine}

engines:
  title: Engine keys
  holds: The keys of each kind of engine, and the files of profiles, cards, voices and ratings.
  about: |
    An entry under a scenario's `engines` has a `kind`, and the keys that this page gives for that kind. The kind may
    also be your own class, as `module:Class`. The [scenario's page](scenario.md) explains the types.
  sections:
    Local engines:
      class: engines.local.adapter:Settings
      kinds: local
      about: Every engine that agentsim runs on this machine has these keys.
    Servers:
      class: engines.remote.client:ServerSettings
      kinds: server
      about: Every server has these keys.
    Modelled engines:
      class: engines.modelled.costs:Costs
      kinds: modelled
      root: "modelled: "
      about: >-
        An engine of kind `modelled` is a set of costs, and each is the time that the work takes alone. It works in steps,
        such as one pass of the LLM or one sentence. A step that has begun runs to its end, even if its turn is cancelled.
    Estimated engines:
      class: engines.estimated:EstimatedSettings
      kinds: estimated
      about: An engine of kind `estimated` names a model, whose costs are worked out for the card that `--profile` names.
    Profiles:
      class: profiles.schema:Profile
      root: "profile: "
      about: A profile is the JSON file that `agentsim calibrate` writes, and that `--profile` reads.
    Cards:
      class: profiles.estimates.cards:Card
      about: >-
        To add a card or replace a listed one, set `AGENTSIM_CARDS` to a YAML file that maps its name to these keys.
    Voices:
      class: profiles.estimates.speech_models:Voice
      root: "voice: "
      about: >-
        To estimate a voice of your own, set `AGENTSIM_VOICES` to a YAML file that maps its name to these keys, and give
        that name as an engine's `model`.
    Ratings:
      class: planning.recommend.ratings:Rating
      about: The YAML file of `recommend --ratings` maps each voice's name to these keys.
  elsewhere: {FromEnvironment: *secret, Device: &device "[devices](scenario.md#devicesname)"}
  built_in: These names need no entry under `engines`. Those that are only estimated need a card.

json:
  title: JSON fields
  holds: Every field of result.json, turns.jsonl, samples.jsonl and each plan's JSON.
  about: |
    Times are in ms and count from the first call's start, rates and shares are fractions, and a value that does not
    exist is null. Later releases may add fields, and will keep these. `agentsim schema --result` prints the JSON Schema
    of result.json. An object that occurs in several places is described once, under the first of them.
  elsewhere: {ScenarioSummary: "[a scenario](scenario.md)", DeviceSummary: *device}
  sections:
    result.json:
      class: results.model:Result
      about: This holds every figure of one run, and `--json` prints the same.
    Silences: {class: results.model:Silence, level: 3}
    Times: {class: results.model:Durations, level: 3}
    A group of turns: {class: results.model:Group, level: 3}
    A span of the run: {class: results.model:TimeSpan, level: 3}
    turns.jsonl:
      class: Turn
      about: There is a line for each turn, scored or not. It holds what was said, so it is not safe to forward.
    samples.jsonl:
      class: Sample
      about: A measured run adds a line each second.
    Every plan:
      class: planning.plan:Plan
      about: A plan saves a JSON file that is named for its `kind`, and `--json` prints the same.
    A plan's point:
      class: planning.plan:Point
      about: This is a run, as a plan lists it.
    A machine's capacity:
      class: planning.capacity.result:MachineCapacity
      root: "capacity.json: "
      about: capacity.json has these fields for each machine.
    capacity.json: {class: planning.capacity.result:CapacityPlan}
    compare.json: {class: planning.compare.result:ComparePlan}
    recommend.json: {class: planning.recommend.result:RecommendPlan}
    sweep.json: {class: planning.sweep.result:SweepPlan}
    bench.json: {class: planning.bench.result:BenchPlan}
    validation.json: {class: planning.validate.result:ValidationPlan}
    diff.json:
      class: reports.diff.summary:Diff
      about: "`agentsim report` writes this when it sets runs or sweeps side by side."
    engines --json:
      class: engines.kinds:KindListing
      about: "`agentsim engines --json` prints `engines`, each of which has these fields."
    cards --json:
      about: >-
        `agentsim cards --json` prints `cards`, each with its name as `card` and [its sheet](engines.md#cards). When it times
        an engine, each instead has `card`, `model`, `runtime`, `quantisation`, `device` and `memory_mb`, and says whether
        it `fits` or has a `problem`. `first_ms` is the time to the first output, `token_ms` the time between tokens, and
        `request_ms` the whole request. Each is a median, given as `low`, `mid` and `high`, and that range is meant to hold
        80% of real machines. `sources` counts the published sources that measured such an engine, and `notes` says what
        was assumed or left out.

warnings:
  title: Warnings
  holds: Every warning's code, its effect on the verdict, and what to do about it.
  about: |
    Each warning has a `code` for scripts, a `message` that says what to do, and an `effect` on the verdict. A summary
    shows the three that matter most, and `--details` shows them all. In the messages below, italics stand for a run's
    own values.
  effects:
    no_pass:
      - No pass
      - With the effect `no_pass`, the figures may flatter, so a pass becomes inconclusive. A miss stands.
    no_fail:
      - No fail
      - >-
        With the effect `no_fail`, something besides the engines slowed the run. A miss becomes inconclusive, unless it is
        too large to be explained that way. A pass stands.
    no_verdict:
      - No verdict
      - With the effect `no_verdict`, the figures may be wrong either way, so the verdict is inconclusive.
    note:
      - Notes
      - With the effect `note`, the verdict already allows for the cause, or does not depend on it.
  # When a warning is given, where its message does not say.
  when:
    outside_calibration: >-
      The run goes far beyond the requests that the profile was calibrated on, or changes its cores or a card's `sharing`.
      Calibrate with this scenario and load.
    understated_silence: A log leaves out a part of the silence in over 1% of its turns.
    short_reply: An LLM server left out over a tenth of the scripted tokens.
    loud_background: A dialled agent's voice hardly stood out from its music or ambience in over 2% of the turns.
    spoke_out_of_turn: A dialled agent spoke out of turn in over 2% of the turns.
    other_load: Other processes took over a tenth of the cores.
    cpu_steal: The hypervisor took over 3% of the CPU time.
    generator_lag: >-
      agentsim used over 85% of a core, or ran late by over 10 ms and 1% of the silence at p95. When dialling, the limit is
      20 ms at p99.
    untimed_replies: A log has no latency for over a tenth of its turns.
    drift: In a run of 5 minutes or more, the median silence moved by over 10%.
    high_word_error_rate: The error rate is surely over 25%.
    unsteady: In a bench, an engine's slowest run took over 20% longer than its fastest.
    worker_lost: A replica's process could not be restarted, or kept crashing.
    files_read: This says what was read from your files. Check it against them.
    transcripts: This says what was left out of your transcripts, or was not played as written.
    profile_note: The profile states a doubt of its own.
    skipped_records: An import left out some of the log's records, and this says which.

limits:
  title: Limits
  holds: The largest input that is taken.
  about: |
    Input past a limit is refused before any model loads, with exit status 2 and a message that names the limit. The last
    three rows are the exceptions: past them, the scenario holds only the log's busiest hour.
  # Each constant, with what it limits and its unit. Every MAX_* in the package is here.
  rows:
    readers.text.MAX_FILE_BYTES:
      - a scenario, prompt, profile or call-count file (with any YAML aliases expanded), or all of a scenario's transcripts together
      - MB
    readers.document.MAX_DEPTH: [nesting in YAML, levels]
    readers.fields.MAX_JSON_DEPTH: [nesting in JSON transcripts and logs, levels]
    readers.document.MAX_VALUES: ["a YAML file with its aliases expanded, keys included", values]
    readers.tables.MAX_TITLE_ROWS: [title above a CSV file's header, rows]
    readers.transcripts.files.MAX_FILES: [transcripts in a folder or list, files]
    readers.transcripts.files.MAX_LINES: ["a CSV, JSON Lines or text transcript, less empty lines", lines]
    readers.transcripts.files.MAX_TURNS: [all dialogues together, turns]
    scenarios.checking.MAX_CHARACTERS: [a line of dialogue, characters]
    callers.recordings.MAX_RECORDING_SECONDS: [a caller's recorded line, s]
    scenarios.dialogues.MAX_VARIANTS: ["`calls.variants`", ""]
    scenarios.dialogues.MAX_KEYS: [keys in one `press`, ""]
    agents.transports.twilio.MAX_VERB_SECONDS: [a webhook's verbs before its `<Stream>`, s]
    scenarios.loads.schema.MAX_CALLS: ["calls at once, expected before any `load.lines`", ""]
    scenarios.loads.schema.MAX_PLANNED_CALLS: ["calls in all, of a load that lists or counts them, once scaled", ""]
    scenarios.loads.schema.MAX_STEPS: ["`load.steps`", ""]
    scenarios.loads.schema.MAX_DAYS: [the length of a load's plan, days]
    readers.counts.times.MAX_INTERVALS: [a call-count file's span, intervals]
    scenarios.routing.MAX_CACHED: ["`tts.cache.phrases`, and `tts.cache.learn`", sentences]
    planning.sweep.grid.MAX_POINTS: [a `sweep`, points]
    planning.compare.search.MAX_POINTS: [a `compare`, points]
    planning.experiment.MAX_CALL_TURNS: [a call that `--call-length` lengthens, turns]
    scenarios.schema.EXTEND_TO: [a prediction that goes on until it is decided, turns]
    planning.run_spec.MAX_TURNS: [a run that `--until-decided` lengthens, turns]
    planning.capacity.sizing.MAX_ERLANGS: [traffic that `capacity` sizes machines for, calls at once]
    planning.recommend.voices.MAX_VOICES: [TTS engines that `recommend` weighs, ""]
    cli.calibrate._MOST_THREAD_COUNTS: ["`calibrate --threads`", counts]
    readers.bench_texts.MOST_TEXTS: [a `bench` file, texts]
    readers.bench_texts.MOST_CHARACTERS: [a `bench` text, characters]
    cli.plan_commands._MOST_STREAMS: ["`bench --concurrency`", streams]
    readers.benchmarks.MAX_BENCHMARK_BYTES: [a benchmark for `calibrate --from`, MB]
    importers.logs.MAX_LOG_BYTES: ["a log to import, unpacked", MB]
    readers.fields.MAX_DAMAGED_RECORDS: [damaged records in a log, ""]
    importers.importing.MAX_REPLAYED_TURNS: [turns in the scenario that `import` writes, ""]
    importers.importing.MAX_REPLAYED_BYTES: [words in the scenario that `import` writes, MB]
    importers.importing.MAX_REPLAYED_DAYS: [the span of the scenario that `import` writes, days]
