"""Which engine spoke what, and what work off the live path cost the callers."""

import numpy as np

from agentsim.records.files import ms
from agentsim.records.run import RoutingRecord
from agentsim.records.summaries import routing_policy
from agentsim.results.model import BackgroundWork, CacheResult, Rendered, RoutingResult, VoiceShare
from agentsim.results.statistics import ratio
from agentsim.results.tally import Tally, VoiceTally, group
from agentsim.results.turn_series import TurnSeries


def describe_routing(record: RoutingRecord, tally: Tally, series: TurnSeries) -> RoutingResult:
    voices = tally.voices
    sentences = voices.sentences.total()
    hits = sum(count for (_, cached), count in voices.sentences.items() if cached)
    cache = CacheResult(
        hits=hits,
        hit_rate=ratio(hits, sentences),
        first_sentence_hit_rate=ratio(voices.opened_from_cache, tally.answered),
        phrases=record.phrases,
        rendering_ms=ms(record.rendering),
        learned=record.learned,
        evicted=record.evicted,
    )
    return RoutingResult(
        sentences=sentences,
        voices={name: _voice(name, voices) for name in voices.audio},
        cache=cache if routing_policy(tally.run.scenario).get("cache") else None,
        overflowed=voices.overflowed,
        changed_voice=voices.changed_voice,
        changed_voice_rate=ratio(voices.changed_voice, tally.answered),
        kinds={kind: group(tally.split_by(f"kind {kind}")[0]) for kind in tally.kinds},
        background=_background(record, tally, series) if record.background else None,
    )


def _voice(name: str, voices: VoiceTally) -> VoiceShare:
    live, cached = voices.sentences[name, False], voices.sentences[name, True]
    audio_share = ratio(voices.audio[name], sum(voices.audio.values()))
    return VoiceShare(live, cached, ratio(live + cached, voices.sentences.total()), audio_share)


def _background(record: RoutingRecord, tally: Tally, series: TurnSeries) -> BackgroundWork:
    run, spells = tally.run, np.array(record.background)
    busy = float(np.diff(spells.clip(run.scored_from, run.scored_until)).sum())
    # By a turn's start alone: a long silence overlaps more of anything, and the rendering would be blamed.
    latest = np.searchsorted(spells[:, 0], series.dues, side="right") - 1
    during = (latest >= 0) & (spells[latest, 1] > series.dues)
    return BackgroundWork(
        engines={
            name: Rendered(done.count, ms(done.audio), ms(done.running))
            for name, done in record.renderings.items()
        },
        busy=ratio(busy, run.scored_until - run.scored_from),
        during=group(series.silences[during]),
        otherwise=group(series.silences[~during]),
    )
