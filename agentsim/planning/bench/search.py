"""Times the texts, and then plays the streams. It keeps no runs, so that all engines share one drift."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from itertools import count, product

import numpy as np

from agentsim.audio.clips import wav_file
from agentsim.engines.hardware import describe_machine, usable_cores
from agentsim.errors import CannotRun
from agentsim.planning.bench.config import BenchConfig
from agentsim.planning.bench.result import TYPICAL_CHARACTERS, BenchPlan, StreamFigures, engine_figures
from agentsim.planning.bench.streams import stream_figures, streams_run
from agentsim.planning.bench.timing import EngineTimings, time_texts
from agentsim.planning.executor import BUDGET_SPENT, Budget, RunExecutor
from agentsim.planning.experiment import Experiment
from agentsim.planning.plan import Files, Planner, common_basis
from agentsim.records.facts import Sample
from agentsim.records.files import ms, writing
from agentsim.records.warnings import RunWarning, merge_warnings, warn
from agentsim.results.machine import disturbances
from agentsim.runtime.clocks import on_virtual_clock, on_wall_clock

_UNSTEADY = 1.2  # the slowest run over the fastest


class BenchPlanner(Planner):
    kind = "bench"

    def __init__(self, engines: Sequence[Experiment], config: BenchConfig) -> None:
        self.experiment, self.experiments, self._config = engines[0], engines, config
        self._bases = {engine.setup().basis for engine in engines}

    def prepare(self, executor: RunExecutor) -> None:
        """Fetches the models, so that no download comes between two engines' loading."""
        for engine in self.experiments:
            with suppress(CannotRun):  # that engine will be listed with the reason
                engine.setup().stack.prepare()

    def search(self, executor: RunExecutor) -> tuple[BenchPlan, Files]:
        config, engines, samples = self._config, [*map(EngineTimings, self.experiments)], list[Sample]()
        on_clock = on_wall_clock
        if self._bases == {"predicted"}:  # its seconds are not real, so it needs no budget
            on_clock, executor = on_virtual_clock, replace(executor, budget=Budget())
        with executor.until_stopped(errors_too=False):
            executor.check()
            on_clock(lambda: time_texts(executor, engines, config, samples))
            executor.check()
        if executor.endings.keys() <= {BUDGET_SPENT}:
            for engine in (engine for engine in engines if not (engine.trials or engine.error)):
                engine.drop("its share of the budget was too short for one text; raise --budget", executor)
            if not any(engine.trials for engine in engines):
                raise CannotRun("no engine could be measured; the reasons are above.")
        streams, warnings = _play_streams(replace(executor, folder=None), engines, config)
        if samples and samples[-1].at >= 1:  # CPU time comes in ticks
            servers = any(engine.stage and engine.stage.engine.facts.server for engine in engines)
            warnings += disturbances(samples, usable_cores(), servers=servers)
        figures = {}
        for engine in engines:
            wav = _save_wav(engine, executor)
            figures[engine.name] = engine_figures(engine, config, samples, streams[engine.name], wav)
            warnings += _warnings(engine, config, streams[engine.name])
        plan = BenchPlan(
            basis=common_basis(self._bases),
            runs=config.runs,
            duration_ms=ms(config.duration) if config.streams else None,
            language=config.language,
            seed=config.seed,
            first_audio_characters=len(config.text_nearest(TYPICAL_CHARACTERS)),
            engines=figures,
            warnings=warnings,
            texts=[*config.texts],
            machine=describe_machine(),
            versions={"agentsim": version("agentsim")},
        )
        return plan, {}


def _play_streams(
    executor: RunExecutor, engines: Sequence[EngineTimings], config: BenchConfig
) -> tuple[dict[str, list[StreamFigures]], list[RunWarning]]:
    """The fewest streams go first, on every engine, so that a short budget leaves figures to compare."""
    streams, warnings = defaultdict[str, list[StreamFigures]](list), {}
    timed = [engine for engine in engines if engine.trials]
    runs = [*product(config.streams, timed)]
    for place, (concurrency, engine) in enumerate(runs):
        if engine.error:
            continue
        spec = streams_run(executor.share(len(runs) - place), engine, config, concurrency)
        with executor.until_stopped():
            executor.check()
            executor.say(spec.name)
            try:  # it may overrun its share, but not into that of another engine at this concurrency
                outcome = executor.share(len(timed) - place % len(timed)).play(spec)
                streams[engine.name].append(stream_figures(outcome, concurrency))
                warnings[spec.name] = [
                    warning for warning in outcome.result.warnings if warning.audience == "operator"
                ]
            except CannotRun as error:
                engine.drop(error, executor)
    return streams, [*merge_warnings(warnings)]


def _warnings(
    engine: EngineTimings, config: BenchConfig, streams: list[StreamFigures]
) -> Iterator[RunWarning]:
    name, by_text = engine.name, engine.trials.values()
    yield from engine.stage.engine.warnings if engine.stage else ()
    for text, cause in engine.failures.items() if by_text else ():  # with no trials, its error says it all
        yield warn("text_failed", engine=name, characters=len(text), cause=cause)
    if 0 < len(by_text) < len(config.texts):
        yield warn("texts_missing", engine=name, covered=len(by_text), texts=len(config.texts))
    if any(trial.playback.audible is None for trials in by_text for trial in trials):
        yield warn("inaudible", engine=name)
    # Whole runs are compared, since one short text varies by chance, and so does the length of Piper's audio.
    runs = [sum(trial.timing.running for trial in run) for run in zip(*by_text, strict=False)]
    if runs and 0 < _UNSTEADY * min(runs) < max(runs):
        yield warn("unsteady", engine=name, more=max(runs) / min(runs) - 1)
    for load in (load for load in streams if load.errors):
        yield warn("replies_failed", engine=name, cause=next(iter(load.errors)), **vars(load))


def _save_wav(engine: EngineTimings, executor: RunExecutor) -> str | None:
    chunks = [chunk.samples for chunk in engine.recording if chunk.samples is not None]
    if not (chunks and (folder := executor.folder)):
        return None
    # Two names may come to the same file name, and the folder may hold recordings of the user's own.
    stem = re.sub(r"[^\w.-]", "-", engine.name)[:80]
    paths = (folder / f"{stem}{f'-{attempt}' if attempt > 1 else ''}.wav" for attempt in count(1))
    path = next(path for path in paths if not path.exists())
    with writing(path):
        path.write_bytes(wav_file(np.concatenate(chunks), engine.recording[0].rate))
    return executor.samples.setdefault(engine.name, path.name)
