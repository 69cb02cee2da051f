"""One run, from its set-up to its result. The clock is chosen here, once."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import anyio

from agentsim.agents.line import Agent, across_network
from agentsim.callers.call import Caller
from agentsim.callers.call_recording import Recorder
from agentsim.callers.load import gap_after, load_warnings, offer_load
from agentsim.engines.forwarded import scenario_summary
from agentsim.engines.local.memory import DoesNotFit
from agentsim.errors import CannotRun
from agentsim.pipeline.agent import open_pipeline
from agentsim.records.files import ms
from agentsim.records.journal import Journal
from agentsim.records.run import Baseline, Phase, Progress, RecordedCall
from agentsim.records.turn import Turn
from agentsim.records.warnings import warn
from agentsim.reports.saved import reporting_if_down, save_result
from agentsim.results.judge import judge, verdict_of, wants_more_turns
from agentsim.results.model import Result
from agentsim.results.summary import summarise
from agentsim.results.tally import Tally
from agentsim.results.warnings import without_advice_on_length
from agentsim.runtime.baseline import take_baseline
from agentsim.runtime.clocks import interruptible, on_virtual_clock, on_wall_clock
from agentsim.runtime.dialling import Dialling
from agentsim.runtime.sampler import Sampler, watching_machine
from agentsim.runtime.scoring import ScoringWindow
from agentsim.runtime.setup import RunObserver, RunSetup, range_warnings
from agentsim.stages.stage import Stage
from agentsim.waiting import at, clock

_SLOWEST_RECORDED = 5
_TICK_SECONDS = 0.5
# A prediction tallies and logs its turns in batches. That code then stays in the CPU's caches, and runs
# twice as fast as when it alternates with the calls'.
_TURNS_IN_A_BATCH = 64


@dataclass(frozen=True)
class Played:
    result: Result
    tally: Tally  # the figures of its turns, before they were rounded


class BrokenRun(CannotRun):
    """A run could not go on, or could not be saved. `result` has the turns until then."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


def play(
    setup: RunSetup,
    folder: Path | None = None,
    observer: RunObserver | None = None,
    save_call: int | None = None,
    baseline: Baseline | None = None,
    quote: bool = False,
    record: bool = False,
) -> Played:
    """Plays a prepared setup. With no `folder`, nothing is written. Raises CannotRun, or its BrokenRun.

    `baseline` is an earlier run's, for a scenario that takes none of its own. With `quote`, the page
    holds the words of the worst turns. With `record`, the slowest calls are saved as sound.
    """
    run = setup.blank_record()
    if baseline and not setup.scenario.baseline:
        run.baseline = baseline
    recorder = Recorder(save_call, _SLOWEST_RECORDED if record else 0)
    with closing(Journal(folder, run)) as journal, reporting_if_down(folder, setup.scenario.name):
        return _ActiveRun(setup, Tally(run), journal, observer or RunObserver(), recorder).play(quote)


class _ActiveRun:
    def __init__(
        self, setup: RunSetup, tally: Tally, journal: Journal, observer: RunObserver, recorder: Recorder
    ) -> None:
        self._setup, self._observer, self._recorder = setup, observer, recorder
        self._record, self._tally, self._journal = tally.run, tally, journal
        self._journal.add_scenario(setup.written.resolved)
        self._dialling = setup.destination and Dialling(setup.scenario, setup.destination, self._tally)
        self._stages: list[Stage] = []
        self._batch: list[Turn] = []
        self._batches = 0
        self._extended = self._long_enough = False
        self._told: tuple[Phase, int] | None = None  # a prediction has news only when one of those changes
        self._batch_size = 1 if setup.on_wall_clock else _TURNS_IN_A_BATCH

    def play(self, quote: bool) -> Played:
        try:
            if self._setup.fits:
                (on_wall_clock if self._setup.on_wall_clock else on_virtual_clock)(self._play)
            self._count_batch()
        except DoesNotFit as refusal:
            self._record.memory += refusal.pools
        except BaseException:
            self._journal.leave_no_trace()
            raise
        result = self._conclude(quote)
        if failure := self._failure:
            raise BrokenRun(failure, result)
        return Played(result, self._tally)

    async def _play(self) -> None:
        setup = self._setup
        if setup.on_wall_clock and setup.test.most_turns:
            import scipy.special  # noqa: F401 (the judge would load it at a checkpoint, and stall the calls)
        self._observer.on_progress(Progress("trial" if self._dialling else "loading"))
        with interruptible() as interrupt:
            async with self._agent() as agent, self._watching_machine():
                rules = setup.scenario.turn_taking  # a running agent has a transport of its own
                await self._play_calls(
                    across_network(agent, rules.one_way if self._stages else rules.network)
                )
        self._record.interrupted = interrupt.cancel_called

    async def _play_calls(self, agent: Agent) -> None:
        """Keeps the load on the agent until every scored turn has ended."""
        setup, recorder, now = self._setup, self._recorder, clock()
        window = ScoringWindow(setup.scenario, self._record, self._take, setup.test)
        self._journal.begin_calls()

        async def play_call(number: int, begins: float) -> float:
            call = setup.scripts.call(number)
            await at(begins)
            if call.dialled:  # only the quiet after a call shows that it has ended, so this one is late
                begins = now()
            with window.on_the_line(), recorder.recording(number):
                recorded = None if call.dialled else recorder.of(number)  # a dialled line records itself
                async with agent.dial(call) as line:
                    caller = Caller(line, call, setup.speech, setup.scenario.turn_taking, window, recorded)
                    ended = await caller.talk(begins)
            return ended + gap_after(call, setup.scenario)

        async def keep_calling() -> None:
            with load:
                await offer_load(setup.scenario, self._record, play_call)
            window.end_load()

        load = anyio.CancelScope()
        async with anyio.create_task_group() as calls:
            calls.start_soon(keep_calling)
            try:
                while (not window.complete or self._checkpoint(window)) and self._tick(window):
                    if window.idle and not setup.on_wall_clock:  # a predicted idle day needs no ticks
                        await window.wait_for_a_call()
                    await at(now() + _TICK_SECONDS)
                    window.settle()
                    if window.backlogged:
                        load.cancel()  # or the backlog might never be worked off
            finally:
                window.finish()
            calls.cancel_scope.cancel()

    def _watching_machine(self) -> AbstractAsyncContextManager[None]:
        if not self._setup.on_wall_clock:
            return nullcontext()
        engines = [stage.engine for stage in self._stages]
        sampler = self._dialling.sampler() if self._dialling else Sampler(engines)
        return watching_machine(self._tally, sampler, self._journal.add_sample)

    @asynccontextmanager
    async def _agent(self) -> AsyncIterator[Agent]:
        """Readies the agent for calls. The pipeline first loads its engines and takes their baseline."""
        setup, record = self._setup, self._record
        if self._dialling:
            async with self._dialling.open(setup.scripts.call(-1), setup.speech) as agent:
                agent.recording_of = self._recorder.of
                yield agent
            return
        async with open_pipeline(setup.scenario, setup.stack) as pipeline:
            self._stages = stages = pipeline.stages
            record.engines = [stage.engine.facts for stage in stages]
            try:
                if setup.scenario.baseline:
                    self._observer.on_progress(Progress("baseline"))
                    await take_baseline(pipeline, setup.scripts.call(-1), setup.speech, record.baseline)
                async with pipeline.tts.on_duty(record):
                    yield pipeline
            finally:
                record.most_at_once = {stage.engine.facts.name: stage.most_running for stage in stages}
                record.warnings += [warning for stage in stages for warning in stage.engine.warnings]

    def _take(self, turn: Turn) -> None:
        self._recorder.weigh(turn)
        if turn.outcome != "cut_short":
            self._observer.on_turn(turn)
        self._batch.append(turn)
        if len(self._batch) == self._batch_size:
            self._count_batch()

    def _count_batch(self) -> None:
        turns, self._batch = self._batch, []
        self._batches += 1
        for turn in turns:
            self._tally.add(turn)
        self._journal.add_turns([turn for turn in turns if turn.outcome != "cut_short"])

    def _tick(self, window: ScoringWindow) -> bool:
        """Reports the progress, and returns whether the run may go on."""
        if not self._setup.on_wall_clock:
            if self._told == (news := (window.phase, self._batches)):
                return True
            self._told = news
        queues = {stage.engine.facts.name: (stage.waiting, stage.running) for stage in self._stages}
        self._observer.on_progress(window.progress(queues))
        self._record.stopped_early = bool(self._failure or self._observer.cancelled())
        return not self._record.stopped_early

    def _checkpoint(self, window: ScoringWindow) -> bool:
        """Judges the turns so far, and extends the run if more could decide it. Returns whether it did."""
        test, record = self._setup.test, self._record
        if not window.extendable:
            return False
        self._count_batch()
        window.update_record()
        if not self._extended:
            record.alpha = test.alpha_at_each(self._tally.scored)
        checks = judge(record.slo, self._tally.series(), alpha=record.alpha)
        # A summary takes longer, and only it shows the warnings that withhold a verdict until more is played.
        if verdict_of(checks) != "inconclusive" and not wants_more_turns(summarise(record, self._tally)):
            self._long_enough = True
            return False
        if turns := test.next_checkpoint(self._tally.scored, checks.values()):
            window.extend(turns)
            self._extended = True
        return turns is not None

    @property
    def _failure(self) -> str | None:
        """Says why the run cannot go on. With no replica left, turns fail at once and show nothing."""
        if self._journal.failure:
            return str(self._journal.failure)
        if self._dialling:
            return self._dialling.lost
        return next(filter(None, (stage.engine.lost() for stage in self._stages)), None)

    def _conclude(self, quote: bool) -> Result:
        setup, record, journal = self._setup, self._record, self._journal
        if length := self._length_to_replay():
            played = setup.written.model_copy(update=length)
            record.scenario = scenario_summary(played)
            journal.add_scenario(played.resolved)
        journal.save(self._save_recordings)
        record.warnings += load_warnings(setup.scenario, setup.scripts)
        record.warnings += range_warnings(setup.known_ranges, record, self._tally)
        if journal.failure:
            record.warnings.append(warn("not_saved"))
        result = summarise(record, self._tally)
        if self._long_enough:
            result = replace(result, warnings=without_advice_on_length(result.warnings))
        if setup.with_range:
            result = setup.with_range(result, self._observer, setup.test)
        journal.save(lambda folder: save_result(folder, result, self._tally, quote=quote))
        return result

    def _length_to_replay(self) -> dict[str, int | None]:
        """Gives the keys with which the scenario plays these turns again, where its own would not."""
        setup = self._setup
        if not setup.test.most_turns or setup.test.most_turns == setup.written.most_turns:
            return {}
        if setup.with_range:  # each end finds a length of its own
            return {"extend_to": setup.test.most_turns}
        return {"turns": self._tally.scored, "duration": None, "extend_to": None} if self._extended else {}

    def _save_recordings(self, folder: Path) -> None:
        if (chosen := self._recorder.chosen) and chosen.blank:
            self._record.warnings.append(warn("call_not_saved", call=chosen.call))
        elif chosen:
            chosen.save(folder / chosen.file)
        for recording, turn in self._recorder.slowest:
            recording.save(folder / recording.file)
            self._record.recordings.append(
                RecordedCall(recording.call, recording.file, ms(turn.silence), ms(turn.due - recording.began))
            )
