"""Fits the costs of a modelled engine to a real one's trials alone, and says how far they may drift."""

import math
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.special import stdtrit

from agentsim.engines.batching import common_prefix
from agentsim.engines.interface import Generate, Message, Request, Speak, Transcribe, opening
from agentsim.engines.modelled.llm import prompt_tokens
from agentsim.engines.modelled.speech import count_digits
from agentsim.profiles.calibration.trials import BATCH_SCRIPT, Timings
from agentsim.runtime.timed_request import TimedRequest
from agentsim.scenarios.units import format_duration
from agentsim.text_length import split_tokens, spoken_length

Row = tuple[Sequence[float], float]  # amounts of work, and the seconds that they took

_STREAMS_BELOW = 0.7  # an engine streams if its first chunk usually comes within this share of its time
_PIECE = "160ms"  # how a streaming ASR cuts up speech cannot be seen, and changes little
_USUAL_FRAMING, _MOST_FRAMING = 4, 12  # tokens that a chat template adds to each message
_NEAR_EQUAL = 1.25
_CONFIDENCE = 0.95  # at each end
_NARROWEST = 0.02
_FEWEST_ROUNDS = 3
_UNSEEN_DRIFT = 0.2  # the width where there were too few rounds to show any
_WIDEST = math.log(3)
_MEAN_ERROR_TO_SIGMA = math.sqrt(math.pi / 2)


@dataclass(frozen=True)
class Fit:
    costs: dict[str, Any]  # as a scenario would write them
    alone: Callable[[TimedRequest], float]  # what a trial's work takes alone, on average
    errors: dict[str, float]


def fit_asr(timings: Timings) -> Fit:
    def work(trial: TimedRequest) -> list[float]:
        assert isinstance(trial.request, Transcribe)
        return [1, trial.request.audio.seconds, spoken_length(trial.request.said)]

    slopes = _regress([(work(trial), trial.timing.running) for trial in timings.alone])
    costs = dict(zip(("fixed", "per_audio_second", "per_char"), slopes, strict=True))
    shape = {}
    if timings.live:
        # Whole clips show all of its work, and live ones how little of that is left when speech ends.
        whole = fmean(_dot(slopes, work(trial)) for trial in timings.live)
        left = fmean(trial.timing.running for trial in timings.live)
        if left < _STREAMS_BELOW * whole:
            seconds = fmean(work(trial)[1] for trial in timings.live)
            costs = {"fixed": left, "per_audio_second": (whole - left) / seconds}
            shape = {"streaming": _PIECE}
    return _fit(timings, costs, lambda trial: _dot(slopes, work(trial)), shape)


def fit_llm(timings: Timings) -> Fit:
    """Fits under the prefix cache that explains the prompts best, or among near equals the usual one."""
    fits = [_fit_llm(timings, _prompt_counter(timings, cache)) for cache in ("shared", "per_call", "none")]
    least = min(misfit for _, misfit in fits)
    return next(fit for fit, misfit in fits if misfit <= _NEAR_EQUAL * least + 0.01)


@dataclass(frozen=True)
class _PromptCounter:
    """Counts a request's tokens as the modelled LLM will."""

    token_chars: int
    message_tokens: int
    prefix_cache: str
    shared_prompt: str

    def held(self, trial: TimedRequest) -> int:
        return len(self._tokens(_generate(trial.request).messages))

    def read(self, trial: TimedRequest) -> int:
        """Counts the tokens of a trial's prompt that are not in the cache."""
        prompt, cached = self._tokens(_generate(trial.request).messages), array("q")
        if trial.previous and self.prefix_cache != "none":
            previous = _generate(trial.previous)
            cached = self._tokens(previous.messages)
            cached.extend(map(hash, self.split(previous.script)[:-1]))
        elif self.prefix_cache == "shared":
            cached = self._tokens(opening(self.shared_prompt))
        return max(1, len(prompt) - common_prefix(cached, prompt))

    def split(self, text: str | None) -> tuple[str, ...]:
        return split_tokens(text or "", self.token_chars)

    def _tokens(self, messages: Sequence[Message]) -> "array[int]":
        return prompt_tokens(messages, self.token_chars, self.message_tokens)


def _prompt_counter(timings: Timings, prefix_cache: str) -> _PromptCounter:
    """A token's size and the template's framing are chosen to give as many tokens as there really were."""
    trials = timings.alone
    generated = sum(trial.timing.work for trial in trials)
    scripts = [_generate(trial.request).script or "" for trial in trials]

    def miscount(size: int) -> float:
        return abs(sum(len(split_tokens(script, size)) for script in scripts) - generated)

    token_chars = min(range(16, 1, -1), key=miscount)
    usual = _PromptCounter(token_chars, _USUAL_FRAMING, prefix_cache, timings.shared_prompt)
    if not (reported := [trial for trial in trials if trial.timing.prompt_tokens]):
        return usual
    return min(
        (replace(usual, message_tokens=framing) for framing in range(_MOST_FRAMING + 1)),
        key=lambda tried: median(abs(tried.read(trial) - trial.timing.prompt_tokens) for trial in reported),
    )


def _fit_llm(timings: Timings, counter: _PromptCounter) -> tuple[Fit, float]:
    """Fits the costs, and says how badly they explain the prompts' reported sizes, or else their times."""
    trials = timings.alone

    def first_step(trial: TimedRequest) -> list[float]:
        read = trial.timing.prompt_tokens or counter.read(trial)
        return [1, read, 1, max(0, counter.held(trial) - read)]

    def later_steps(trial: TimedRequest) -> list[float]:
        steps = max(0, len(counter.split(_generate(trial.request).script)) - 1)
        return [0, 0, steps, steps * (counter.held(trial) + steps / 2)]

    waits = [_until_first_chunk(trial) for trial in trials]
    timed = list(zip(trials, waits, strict=True))
    rows: list[Row] = [(first_step(trial), wait) for trial, wait in timed]
    slopes = _regress(rows + [(later_steps(trial), trial.timing.running - wait) for trial, wait in timed])
    costs = dict(zip(("fixed", "per_prompt_token", "per_token", "per_context_token"), slopes, strict=True))
    reported = [trial for trial in trials if trial.timing.prompt_tokens]
    if ratios := [trial.timing.prompt_tokens / counter.read(trial) for trial in reported]:
        costs["per_prompt_token"] *= median(ratios)  # a long prompt's tokens need not be the replies' size
        misfit = fmean(abs(math.log(ratio)) for ratio in ratios)
    else:
        misfit = relative_error([_dot(slopes, first_step(trial)) for trial in trials], waits)
    shape = {key: getattr(counter, key) for key in ("token_chars", "message_tokens", "prefix_cache")}
    if timings.batches.get(1):
        # The model adds each sequence's context to a step, so the curve must not hold it as well.
        held = slopes[3] * (2 * counter.message_tokens + len(counter.split(BATCH_SCRIPT)) / 2)
        decoding = {size: max(1e-9, fmean(steps) - size * held) for size, steps in timings.batches.items()}
        shape["batch"] = {
            str(size): max(0.001, round(step / decoding[1], 3)) for size, step in decoding.items()
        }

    def alone(trial: TimedRequest) -> float:
        return _dot(slopes, first_step(trial)) + _dot(slopes, later_steps(trial))

    return _fit(timings, costs, alone, shape), misfit


def fit_tts(timings: Timings) -> Fit:
    """Fits how long the speech is, since "$43.20" says far more than six letters do, and then its cost."""
    trials = [trial for trial in timings.alone if trial.chunks]
    # Load changes nothing about the speech itself, so the mixes' trials count for its length.
    heard = trials + [trial for mix in timings.mixes for trial in mix.trials if trial.chunks]
    leading = fmean(trial.playback.leading_silence for trial in heard)
    lengths: list[Row] = [([1, *_letters_and_digits(trial)], trial.timing.audio - leading) for trial in heard]
    trailing, per_letter, per_digit = _regress(lengths)
    if not per_letter:  # the text explained nothing of the length
        trailing, per_digit = 0.0, 0.0
        characters = sum(sum(_letters_and_digits(trial)) for trial in trials)
        per_letter = sum(trial.timing.audio for trial in trials) / characters
    digit_chars = per_digit / per_letter or 1.0
    shape: dict[str, Any] = {
        "chars_per_second": round(1 / per_letter, 3),
        "digit_chars": round(digit_chars, 2),
        "leading_silence": _written(leading),
        "trailing_silence": _written(trailing),
    }

    def spoken(trial: TimedRequest) -> float:
        return _dot([1, digit_chars], _letters_and_digits(trial))

    if median(_until_first_chunk(trial) / trial.timing.running for trial in trials) < _STREAMS_BELOW:
        shape["chunk"] = _written(max(0.01, median(trial.chunks[0][1] for trial in trials)))
        steps = [row for trial in trials for row in _chunk_rows(trial, spoken(trial))]
    else:
        steps = [([1, spoken(trial), 0], trial.timing.running) for trial in trials]
    slopes = _regress(steps)

    def alone(trial: TimedRequest) -> float:
        earlier = sum(row[0][2] for row in _chunk_rows(trial, 0)) if "chunk" in shape else 0
        return _dot(slopes, [1, spoken(trial), earlier])

    costs = dict(zip(("fixed", "per_char", "per_earlier_second"), slopes, strict=True))
    fit = _fit(timings, costs, alone, shape)
    expected = [leading + trailing + per_letter * spoken(trial) for trial in trials]
    fit.errors["audio_length"] = relative_error(expected, [trial.timing.audio for trial in trials])
    return fit


FITTERS = {"asr": fit_asr, "llm": fit_llm, "tts": fit_tts}


def relative_error(expected: Sequence[float], seen: Sequence[float]) -> float:
    return round(fmean(abs(guess / truth - 1) for guess, truth in zip(expected, seen, strict=True)), 4)


def _fit(
    timings: Timings, slopes: dict[str, float], alone: Callable[[TimedRequest], float], shape: dict[str, Any]
) -> Fit:
    expected, seen = list(map(alone, timings.alone)), [trial.timing.running for trial in timings.alone]
    jitter = min(1.0, float(np.std(np.log(np.array(seen) / np.array(expected)))))
    # Queues feel the mean, and a lognormal's mean lies above the median that a cost states.
    to_median = math.exp(-(jitter**2) / 2)
    costs = {name: _written(seconds * to_median) for name, seconds in slopes.items() if seconds}
    return Fit(costs | {"jitter": f"{jitter:.1%}"} | shape, alone, {"alone": relative_error(expected, seen)})


def _regress(rows: Sequence[Row]) -> list[float]:
    """Finds slopes that are not negative. Noise grows with the time, so rows weigh by relative error."""
    work, seconds = (np.array(column, dtype=float) for column in zip(*rows, strict=True))
    slopes = nnls(work, seconds)[0]
    for _ in range(3):
        weights = 1 / np.maximum(work @ slopes, max(1e-9, 0.1 * seconds.mean()))
        slopes = nnls(work * weights[:, None], seconds * weights)[0]
    total = (work @ slopes).sum()
    return [float(slope * seconds.sum() / total) if total else 0.0 for slope in slopes]


def _chunk_rows(trial: TimedRequest, spoken: float) -> list[Row]:
    rows: list[Row] = []
    before, earlier = trial.timing.started or 0.0, 0.0
    for arrived, seconds in trial.chunks:
        rows.append(([not rows, spoken * seconds / trial.timing.audio, earlier], arrived - before))
        before, earlier = arrived, earlier + seconds
    return rows


def _until_first_chunk(trial: TimedRequest) -> float:
    timing = trial.timing
    if timing.first_chunk is None or timing.started is None:
        return timing.running
    return min(timing.running, timing.first_chunk - timing.started)


def _letters_and_digits(trial: TimedRequest) -> list[float]:
    assert isinstance(trial.request, Speak)
    digits = count_digits(trial.request.text)
    return [spoken_length(trial.request.text) - digits, digits]


def _generate(request: Request) -> Generate:
    assert isinstance(request, Generate)
    return request


def _dot(slopes: Sequence[float], work: Sequence[float]) -> float:
    return sum(slope * amount for slope, amount in zip(slopes, work, strict=True))


def _written(seconds: float) -> str:
    return format_duration(float(f"{seconds:.4g}") if seconds > 1e-9 else 0.0)


def range_width(rounds: Sequence[Sequence[TimedRequest]], fit: Fit, mix_error: float) -> float:
    """Gives the log of the factor from the middle to either end: a prediction interval for one more round.

    Rounds differ by the machine's drift, and also by the luck of their few trials. That luck is `jitter`,
    which a prediction plays anyway, so it is taken out, as in a one-way analysis of variance.
    """
    count = len(rounds)
    if count < _FEWEST_ROUNDS:
        return _UNSEEN_DRIFT
    errors = [np.log([trial.timing.running / fit.alone(trial) for trial in taken]) for taken in rounds]
    trials, overall = sum(map(len, errors)), np.concatenate(errors).mean()
    within = sum(group.size * group.var() for group in errors) / max(1, trials - count)
    between = sum(group.size * (group.mean() - overall) ** 2 for group in errors) / (count - 1)
    drift = max(0.0, between - within) / (trials / count)
    fit_error = drift / count + within / trials + (mix_error * _MEAN_ERROR_TO_SIGMA) ** 2 / count
    width = float(stdtrit(count - 1, _CONFIDENCE)) * math.sqrt(drift + fit_error)
    return min(_WIDEST, max(_NARROWEST, width))
