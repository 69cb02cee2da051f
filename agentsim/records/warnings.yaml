# The wording of each warning, by its effect on the verdict and then by its audience, as warnings.py names them.
# Scripts match on the codes. Where a code has several wordings, a word after a colon tells them apart.
# Each wording says what to do.
wordings:
  # The figures may flatter, so a pass becomes inconclusive. A miss stands.
  no_pass:
    run author:
      stopped_early: The run was stopped early; these are the turns that had ended, so the figures may flatter.
      short_run: >-
        Scoring lasted {seconds:.0f} s, under five times the median silence, so the queues may not have settled. Use
        --duration {needed:.0f}s or more.
      early_turns: >-
        Only {seen:.0%} of the scored turns were turn {turn} of their call or later, against {expected:.0%} in the
        dialogues, and late turns have the longest prompts. Run for longer.
    modeller:
      engine_differs: >-
        These timings are for other settings than the scenario's: {differences}. Change the scenario to match, or
        calibrate with it.
      outside_calibration: "{problem}"
    buyer:
      interrupted:plan: It was interrupted; this answer is from the runs that had ended.
      understated_silence:pipecat: >-
        The log does not show when the caller's speech ended in {share:.0%} of its turns, so callers waited longer than
        this. Import the traces, or the whole log of a bot that has enable_metrics=True.
      understated_silence:bolna: >-
        Bolna does not time the endpointing, so callers waited longer than this. Dial the agent to measure the whole
        silence.
      understated_silence:home_assistant: >-
        Home Assistant times neither the endpointing nor the TTS, so callers waited longer than this.
      understated_silence:livekit: >-
        Metrics lines leave out the time that the LLM took to finish its first sentence, so callers waited longer than
        this. Import the session reports.
      untimed_tail: >-
        The log does not time {count:,} of its {turns:,} turns in full, and it would not pass if those were the slowest.
        Import a log that times every reply.
      unfinished:plan: >-
        The plan had not ended when this was written: it was killed, or it is still going. To go on from its finished
        runs, repeat the command with this folder as --out.
      interrupted: The run was interrupted; these are the turns that had ended, so the figures may flatter.
      unfinished: >-
        The run never wrote its result: it was killed, or its disk filled. These figures come from the turns that had
        ended. The slowest turns end last and are missing, so the figures flatter. Calls that were refused were not
        counted.
      unfinished:in_progress: >-
        The run is still in progress. Its slowest turns end last and its calls are counted at the end, so these figures
        flatter.
      short_warmup: >-
        Scoring began while the lines were still filling, so the load was too light: {sign}. Set warmup to
        {needed:.0f}s.
      still_rising: >-
        The silence was still growing at the end, so a longer run would be worse. Run for longer to see where it
        settles, or lower the load.
      still_rising:decided: >-
        The silence was still growing at the end, so callers would wait even more than this. Lower the load.
      load_cut_short: "{limit} ended the run before all of load.{kind} was played. Raise it, or add --set {key}=null."
      short_reply: >-
        {engine} generated only {share:.0%} of the scripted replies' tokens. The rest were timed at its pace, but it was
        under less load than it should be. Use a server that has `ignore_eos`, or set calls.replies to generated.
      spoken_reasoning: >-
        {engine}'s reasoning was spoken as its reply before a </think> gave it away, so some silences are too short.
        Start the server with a reasoning parser, or turn reasoning off.
      no_caller_text: >-
        Some recordings have no text and no real ASR heard them, so the LLM's prompts lacked their words and were
        shorter than real ones. Give those turns a caller line.
      loud_background: >-
        In {count:,} of {turns:,} turns the agent's background was about as loud as its voice, and may have passed for
        the start of the reply. Turn the background down for the test.
      spoke_out_of_turn: >-
        The agent spoke out of turn {count:,} times in {turns:,} turns. If it did so just as a caller finished, that
        passed for a quick reply. Listen to some calls with --record, and set agent.reply_ends_after above its longest
        pause, or agent.greeting_wait if it greets late.
      unseen_limit:answer_p95: >-
        A log does not tell a filler from the answer, so slo.answer_p95 can only be missed. Remove that limit.
      unseen_limit:underrun_rate: >-
        The agent sends silence as audio, which hides any gap in a reply, so slo.underrun_rate can only be missed.
        Remove that limit, and listen to some calls with --record.
      unseen_limit:blocked_rate: >-
        The agent refused calls, and does not say whether its lines were busy, so slo.blocked_rate cannot be met. Remove
        that limit: refused calls count against the others.
      background_failed: Background rendering failed ({error}), so it weighed less than it would.

  # Something besides the engines slowed the run, so a miss becomes inconclusive. A pass stands.
  no_fail:
    operator:
      other_load: Other processes kept {cores:.1f} cores busy. Stop them and run again.{unless}
      cpu_steal: The hypervisor took {share:.0%} of the CPU time. Repeat the run, or use dedicated cores.

  # The figures may be wrong either way.
  no_verdict:
    operator:
      generator_lag: >-
        agentsim itself fell behind: it ran {lag:.0f} ms late at p{rank}, on {cores:.0%} of a core, and that is in the
        silence. Give it more cores, or run fewer calls.
    buyer:
      untimed_replies: >-
        The log has no latency for {share:.0%} of its turns, and the figures leave those out. Import a log that times
        every reply.

  # The verdict already allows for these, or does not depend on them.
  note:
    buyer:
      budget_spent: The budget ran out; this answer is from the runs that had ended.
      engines_left_out: The budget left no time for {engines}. Raise --budget.
      run_failed: "It ended at a run that could not go on: {error}"
      search_cut_short: The search ended early, so a better setup may have been missed.
      not_sized: >-
        No fleet was shown to meet the SLO with calls that come at random. Allow longer runs, with --turns, --duration
        or --budget.
      unmeasured_voice: >-
        No published source has timed {engine} on such a card, so its range is wide. Calibrate it before you buy.
      long_wait: >-
        The turn model waits {seconds:.1f} s on {share:.0%} of turns, which sets the {percentile} on any hardware. To
        size for the other turns, or if your agent never waits so long, add --set turn_taking.long_wait.share=0%.
      few_processes: >-
        The framework's processes are full at about {calls:.0f} calls on any hardware. Run more of them, and set
        turn_taking.framework.processes, before you buy more machines.
      no_slo: The scenario has no `slo`, so nothing was too slow. Set slo.silence_p95.
      not_confirmed: It was not measured. `agentsim run` on scenario.yaml does that.
      other_machine: The measurement is of this machine, which is not the one that the profile describes.
    run author:
      few_turns: "Too few turns ({turns}) to bound every figure: {needs}. {advice}"
      correlated_turns: >-
        Slow turns come in long spells, so these {turns:,} turns are worth only {effective_samples:,.0f} taken
        independently. Run for longer to narrow the intervals.
      timed_out_turns: "{count:,} of {turns:,} turns timed out, and a percentile among those has no value. {advice}"
    operator:
      worker_restarted: >-
        {worker} {cause}, and was restarted{times}. The turns that it was serving failed, and others waited while it
        loaded. Run again for clean numbers.
    modeller:
      estimated_costs: "These costs are estimated from the sheet of {card}, and were not measured: {models}."
      shared_card_memory: vLLM would take all of a card that it must share, so start {flags}.
      single_stream_profile: >-
        {profile} holds single-stream figures, so their behaviour under load is a model, not a measurement: {models}.
    engineer:
      failed_turns: "{count:,} of {turns:,} turns failed: {causes}."
      lost_greetings: >-
        {count:,} of {of:,} greetings never reached the caller ({cause}). A verdict counts those calls as unanswered.
      verbs_before_stream: >-
        In {calls} the webhook had <{what}> before its stream. The greeting's time includes pauses and the usual length
        of speech there, but no audio file.
      ignored_messages: In {calls} the agent sent {what}. The carrier ignores those, so any audio in them was not heard.
      blocked_calls: >-
        {blocked:,} of {offered:,} calls found every line busy, and the percentiles leave them out.{judged} Raise
        load.lines to hear what they would have.
      changing_load: The load changes, so the verdict is that of its worst span, while the percentiles pool them all.
      single_chunk: >-
        {share:.0%} of replies came as one chunk, which cannot underrun, so the underrun rate says little about longer
        replies.
      drift: >-
        The median silence went from {first} to {last} under the same load, so the figures depend on how long the run
        was. Look for a growing queue, heat, a leak or a longer warm-up.
      memory_growth: >-
        {engine}'s memory was still growing at the end, by {rate:,.0f} MB an hour. Run for longer at a steady load to
        see whether it levels off.
      high_word_error_rate: >-
        The ASR's {unit} error rate is {rate:.0%}; turns.jsonl has what it heard. Check language, the callers' voices or
        recordings and calls.channel, or try a larger model, which will be slower.
      oversubscribed: >-
        The engines have {threads:g} threads on {cores:g} cores, and threads that wait for each other lose far more than
        their share. Try fewer `threads`.
      not_saved: A file could not be written, so the folder lacks some of what these figures come from.
      call_not_saved: Call {call} was never played; turns.jsonl lists those that were.

      # Of the callers.
      files_read: "{note}"
      transcripts: "{note}"
      scripted_stand_in: Only a real LLM can generate replies, so the dialogues' agent lines stood in for them.
      caller_language: >-
        {voice} spoke callers' {language} lines, which the ASR may mishear and take longer over. Set calls.voices to
        Piper voices of that language, or give recordings.

      # Of routing.
      replayed_cache_hits: >-
        {share:.0%} of the sentences found in the cache came again only because a dialogue was replayed, so they were
        counted as misses. If real calls repeat them, list them under tts.cache.phrases.
      no_queue_to_route: >-
        Nothing waits in agentsim for {engines}, so nothing overflows or is reordered. Set its `slots` to the requests
        that it serves at once.

      # Of local engines.
      card_unused: "{engine} ran on the CPU, though this machine has an NVIDIA card. {cause}"
      gpu_memory_unseen: >-
        The driver does not say how much GPU memory {engine} holds, so only the whole card's is given. In a container,
        start it with --pid=host.
      worker_lost: "{cause}. It served no more. Remove the cause and run again."

      # Of servers.
      server_queue: Behind a server ({engines}) queueing and slowdown cannot be told apart; its slowdown includes both.
      server_lost: >-
        The server at {address} stopped taking connections during the run, so these figures are those of an outage. Its
        own log should say why; restart it and run again.
      estimated_tokens: >-
        {engine}: the server offers no tokenizer, so a scripted reply's tokens are estimated: one for each word, digit
        and mark. Use `replies: generated` to time the model's own text.

      # Of a bench.
      text_failed: "{engine} failed on the text of {characters:,} characters: {cause}"
      texts_missing: "{engine}'s totals cover {covered} of {texts} texts; compare it text by text."
      inaudible: Some of {engine}'s audio never rose above -40 dBFS; check its voice.
      unsteady: "{engine}'s slowest run took {more:.0%} longer than its fastest; use a quieter machine, or more --runs."
      replies_failed: "{engine} at concurrency {concurrency}: {failed} of {replies} replies failed. The first: {cause}"

      # Of profiles.
      profile_note: "{note}"

      # Of plans.
      throttled: >-
        More than {calls} can meet this SLO, but only because callers who wait ask less often. The machine does not keep
        up with them, so they are not counted.
      load_replaced: >-
        The scenario's load.{kind} gave way to a fixed number of lines, all busy. Cap the lines at that number, or size
        a fleet for calls that come at random with --busy-hour-calls.
      no_schedule: >-
        There is no schedule or bill, since no load was shown to be safe.
      blocked_rate_unused: >-
        slo.blocked_rate depends on the number of lines, not on the engines, so it was not checked. --busy-hour-calls
        finds the lines that meet it.
      not_isolated: "{point} has no isolated run: {error}."
      routing_replaced: >-
        The scenario's routing ({routing}) was left out, and each engine spoke it all. `sweep` compares policies.
      generated_replies: >-
        The replies were generated, so they differ from run to run, and the isolated runs {isolated}. Set calls.replies
        to scripted to compare the engines on the same words.
      non_commercial: "{voice} is not for commercial use{terms}, and rendering beforehand does not change that. {fix}"
      voice_to_clone: >-
        To clone your voice, {voice} needs a recording of it, which this plan does not hold. For a local engine,
        docs/engines.md has the keys to add to scenario.yaml.
      more_natural_voice: >-
        {voice} also meets the SLO, and is rated {rating:g} for naturalness against {own:g}. --naturalness {rating:g}
        asks for that.
      phrases_found: >-
        The cache holds {sentences} that several dialogues have. It helps only as far as your agent says them word for
        word; list your own in tts.cache.phrases.
      file_incomplete:secret: scenario.yaml leaves out {engine}'s secrets, such as a URL's login. Put them back.
      file_incomplete:plug-in: "{engine} is a plug-in. Unless it is installed, put its module beside scenario.yaml."

      # Of imports.
      logged_silence: >-
        Silence here is the framework's own latency, from where its VAD put the end of speech to the first audio that it
        sent. Callers also wait for the network, and for any quiet that the audio begins with. A log shows no underruns,
        queues or slowdown; run the scenario for those.
      skipped_records: "{skipped}"
      part_replayed: >-
        {calls:,} calls are more than a scenario holds, so it has {replayed:,} from the busiest hour. The result covers
        them all.

      # Of runs side by side.
      different_basis: >-
        {base} is {base_basis} and {new} is {new_basis}, so a difference may come from the method alone.
      different_machines: >-
        {base} and {new} are of different machines ({differences}). To judge a change, run both on one.
      different_calls: >-
        {base} and {new} played different calls ({differences}). To judge a change, keep those the same.

# These notes still change what the reader does, so a summary shows them. The gravest is first.
calling_for_action:
  - run_failed
  - server_lost
  - worker_lost
  - failed_turns
  - lost_greetings
  - replies_failed
  - text_failed
  - worker_restarted
  - not_saved
  - call_not_saved
  - non_commercial
  - file_incomplete
  - card_unused
  - ignored_messages
  - inaudible
  - high_word_error_rate
  - skipped_records
  - oversubscribed
  - memory_growth
