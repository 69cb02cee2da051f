"""The one accumulator of turns. It keeps running totals, and about 33 bytes of each scored turn."""

import heapq
import math
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import numpy as np

from agentsim.records.files import ms
from agentsim.records.run import Run
from agentsim.records.turn import RequestTiming, Turn, Work
from agentsim.results.breakdown import breakdown, wasted_by_barge_in
from agentsim.results.model import Group
from agentsim.results.statistics import Distribution, ranked
from agentsim.results.turn_series import LossAccount, Seconds, TurnSeries
from agentsim.scenarios.loads.schema import Load
from agentsim.scenarios.loads.traffic import OpenLoop, SteadyRate

_MOST_CAUSES = 20
_WORST_TURNS = 5
_WORST_UNANSWERED = 2  # they are much alike, and would crowd out the slow replies


@dataclass(slots=True)
class EngineTally:
    """Counts one engine's requests in scored turns, but for `busy`."""

    requests: int = 0
    failed: int = 0
    cancelled: int = 0
    running: float = 0.0
    wasted: float = 0.0
    most_work: float = 0.0
    completed: Work = field(default_factory=Work)
    answered: Work = field(default_factory=Work)  # for answered turns and greetings, whether completed or not
    queue_wait: Distribution = field(default_factory=Distribution)
    first_chunk: Distribution = field(default_factory=Distribution)  # of each turn's first job here
    busy: float = 0.0  # device seconds after the warm-up, in any turn

    def add(self, job: RequestTiming, answered: bool, first: bool) -> None:
        if (waited_until := job.ended if job.started is None else job.started) is not None:
            self.queue_wait.add(waited_until - job.queued if waited_until > job.queued else 0.0)
        if job.moved:
            return
        self.requests += 1
        self.running += job.running
        if answered:
            self.answered.add(job)
        if first and job.first_chunk is not None:
            self.first_chunk.add(job.first_chunk - job.ready)
        if job.cancelled:
            self.cancelled += 1
        elif job.error is not None:
            self.failed += 1
        else:
            self.completed.add(job)
            if job.work > self.most_work:
                self.most_work = job.work


@dataclass(slots=True)
class VoiceTally:
    """Counts which engine spoke what. A sentence counts once it has given audio."""

    sentences: Counter[tuple[str, bool]] = field(default_factory=Counter)  # by voice, and whether cached
    audio: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    changed_voice: int = 0
    opened_from_cache: int = 0
    overflowed: int = 0

    def add(self, turn: Turn) -> None:
        spoken = [job for job in turn.jobs if job.audio]
        for job in spoken:
            self.sentences[job.engine, job.cached] += 1
            self.audio[job.engine] += job.audio
        self.overflowed += sum(job.moved for job in turn.jobs)
        if turn.outcome == "answered":
            self.changed_voice += len({job.engine for job in spoken}) > 1
            self.opened_from_cache += spoken[0].cached


@dataclass(slots=True)
class Band:
    """Holds the number and the sums of the answered turns between two percentiles."""

    turns: float = 0.0
    parts: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # of the silence

    def mean(self, part: str) -> float:
        return self.parts.get(part, 0.0) / self.turns if self.turns else 0.0


class Tally:
    """Everything is of scored turns, unless it says otherwise."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._dues, self._silences, self._answers = array("d"), array("d"), array("d")
        self._underran = array("b")
        self._groups: defaultdict[str, array[int]] = defaultdict(lambda: array("I"))  # places in those
        self._alike: defaultdict[float, Band] = defaultdict(Band)  # by silence, to three digits
        self.outcomes: Counter[str] = Counter()
        self.causes: Counter[str] = Counter()
        self.places: Counter[int] = Counter()  # in their calls
        self.engines: defaultdict[str, EngineTally] = defaultdict(EngineTally)
        self.voices = VoiceTally()
        self.gaps = Distribution()
        self.lags = Distribution()  # how late agentsim's own timers fired, through the whole run
        self.conversation = 0.0  # the callers of answered turns speaking, listening and thinking
        self.host_seconds = 0.0  # that modelled engines spent off their devices after the warm-up
        self.single_chunk = self.barged_in = 0
        self.discarded = 0.0
        self.stops = Distribution()  # from each interruption until the reply fell silent
        self.connects = Distribution()  # from dialling until each call was answered
        self.first_sounds = array("d")  # the wait for any sound in each scored turn of a dialled agent
        self.losses = LossAccount()
        self.greetings = array("d")  # the silence before each
        self.greeting_causes: Counter[str] = Counter()
        # Comparing what was said with what was heard would hold up the event loop, so they are only kept.
        self.transcripts: defaultdict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        self._slowest: list[tuple[float, int, Turn]] = []
        self._unanswered: list[Turn] = []

    def add(self, turn: Turn) -> None:
        scored_from = self.run.scored_from
        for job in turn.jobs:
            if job.started is not None and job.started >= scored_from:
                self.engines[job.engine].busy += job.device_seconds or 0.0
                self.host_seconds += job.host_seconds
        if turn.scored:
            self._add_scored(turn)
        elif turn.greeting and turn.due >= scored_from and turn.outcome != "cut_short":
            self._add_greeting(turn)

    @cached_property
    def load(self) -> Load:
        """An import's scenario is for a replay, and says nothing of how the logged calls came."""
        return Load.model_validate(self.run.scenario.get("load", {}) if self.run.played else {})

    @property
    def scored(self) -> int:
        return len(self._dues)

    @property
    def answered(self) -> int:
        return self.outcomes["answered"]

    def series(self) -> TurnSeries:
        """Returns the turns as a series. It may be asked for while the run goes on."""
        run, traffic, order = self.run, self.load.traffic, np.argsort(self._dues, kind="stable")
        until = run.scored_until if run.scored_until > run.scored_from else math.inf

        def while_scoring(moments: Seconds) -> Seconds:
            return np.sort(moments[(moments + 1e-8 >= run.scored_from) & (moments + 1e-8 < until)])

        void, lengths = self.losses.void(), run.call_lengths or {1: 1}
        return TurnSeries(
            dues=np.array(self._dues)[order],
            silences=np.array(self._silences)[order],
            answers=np.array(self._answers)[order],
            underran=np.array(self._underran, dtype=bool)[order] if run.played else None,
            taken=while_scoring(np.array(run.stays)[::2]),
            refused=while_scoring(np.array(run.blockings)) if run.played and not run.unfinished else None,
            forfeited=self.losses.forfeited(),
            capped=bool(self.load.lines),
            arriving=isinstance(traffic, OpenLoop),
            rate=traffic.rate if isinstance(traffic, SteadyRate) else None,
            turns_a_call=round(self.scored / self.places[0]) if self.places[0] else 1,
            turns_wanted=fmean(lengths, list(lengths.values())),
            void=None if void is None else void[order],
            unseen=run.unseen_limits,
        )

    def silences_over_time(self) -> tuple[Seconds, Seconds]:
        """Returns when each turn was due, counted from the first call as in turns.jsonl, and its silence."""
        series = self.series()
        return (series.dues - self.run.origin).round(6), series.silences

    def split_by(self, name: str) -> tuple[Seconds, Seconds]:
        """Gives the silences of the turns that were `cold`, had a `tool` or a `kind NAME`, and the rest."""
        silences, places = np.array(self._silences), np.array(self._groups.get(name, ()), dtype=int)
        return silences[places], np.delete(silences, places)

    @property
    def kinds(self) -> list[str]:
        return sorted(name.removeprefix("kind ") for name in self._groups if name.startswith("kind "))

    def band(self, low: float = 0.0, high: float = 1.0) -> Band:
        """Sums the turns between those fractions of the scored ones, where the unanswered come last."""
        first, last, rank, band = low * self.scored, high * self.scored, 0.0, Band()
        for _, alike in sorted(self._alike.items()):
            if (inside := min(last, rank + alike.turns) - max(first, rank)) > 1e-9:
                band.turns += inside
                for part, seconds in alike.parts.items():
                    band.parts[part] += seconds * inside / alike.turns
            rank += alike.turns
        return band

    @property
    def worst(self) -> list[Turn]:
        slowest = [turn for *_, turn in sorted(self._slowest, reverse=True)]
        return [*self._unanswered, *slowest][:_WORST_TURNS]

    def _add_scored(self, turn: Turn) -> None:
        silence, place = turn.silence, len(self._dues)
        self._dues.append(turn.due)
        self._silences.append(math.inf if silence is None else round(silence, 6))
        answer = None if silence is None else turn.answer_audible
        self._answers.append(self._silences[-1] if answer is None else round(answer - turn.due, 6))
        if self.run.calls:
            sound = math.inf if turn.first_sound is None else round(turn.first_sound - turn.due, 6)
            self.first_sounds.append(min(sound, self._silences[-1]))
        self._underran.append(bool(turn.underruns))
        self.outcomes[turn.outcome] += 1
        self.places[turn.turn] += 1
        self.losses.add(turn)
        if turn.cold:
            self._groups["cold"].append(place)
        if turn.tool:
            self._groups["tool"].append(place)
        if self.run.routing:
            self.voices.add(turn)
            if turn.kind:
                self._groups[f"kind {turn.kind}"].append(place)
        if self.run.machine and turn.caller_text and turn.transcript is not None:
            self.transcripts[turn.caller_text, turn.transcript].append((turn.call, turn.turn))
        self._add_jobs(turn, answered=silence is not None)
        if silence is not None:
            self._add_answered(turn, silence)
            keep = heapq.heappush if len(self._slowest) < _WORST_TURNS else heapq.heappushpop
            keep(self._slowest, (self._silences[-1], -place, turn))
            return
        if len(self._unanswered) < _WORST_UNANSWERED:
            self._unanswered.append(turn)
        if turn.error and (turn.error in self.causes or len(self.causes) < _MOST_CAUSES):
            self.causes[turn.error] += 1

    def _add_jobs(self, turn: Turn, answered: bool) -> None:
        served = set()
        for job in turn.jobs:
            if job.cached:
                continue
            engine = self.engines[job.engine]
            engine.add(job, answered, job.engine not in served)
            if not job.moved:
                served.add(job.engine)
            if job.cancelled and turn.barged_in is None:
                engine.wasted += job.running
        if turn.barged_in is not None:
            self.barged_in += 1
            self.discarded += turn.discarded
            if turn.ended is not None and turn.outcome == "answered":
                self.stops.add(turn.ended - turn.barged_in)
            for job, seconds in zip(turn.jobs, wasted_by_barge_in(turn), strict=True):
                self.engines[job.engine].wasted += seconds

    def _add_answered(self, turn: Turn, silence: float) -> None:
        alike = self._alike[float(f"{silence:.3g}")]
        alike.turns += 1
        for part, seconds in breakdown(turn).items():
            alike.parts[part] += seconds
        if turn.barged_in is not None and turn.audible is not None:
            listening = turn.barged_in - turn.audible
        else:
            listening = turn.received - turn.leading_silence
        self.conversation += turn.due - turn.spoke + listening + turn.think
        self.single_chunk += turn.chunks == 1
        for gap in turn.underruns:
            self.gaps.add(gap)

    def _add_greeting(self, turn: Turn) -> None:
        """A greeting is never scored, but takes its part of a call's time and of the engines'."""
        self.losses.add(turn)
        self.greetings.append(math.inf if turn.silence is None else turn.silence)
        if turn.silence is None:
            self.greeting_causes[turn.error or "timed out"] += 1
            return
        self.conversation += turn.received + turn.think
        for job in turn.jobs:
            if not (job.cached or job.moved):
                self.engines[job.engine].answered.add(job)


def group(silences: Seconds, *figures: str) -> Group:
    """Describes the silences by their p50 and p95, or else by the figures that are named."""
    fractions = {"p50": 0.5, "p95": 0.95, "max": 1.0}
    return Group(
        silences.size, {name: ms(ranked(silences, fractions[name])) for name in figures or ("p50", "p95")}
    )
