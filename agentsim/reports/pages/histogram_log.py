"""silence.hlog: the scored turns' silences in HdrHistogram's interval log format, for its own tools."""

import io
import math

import numpy as np
from hdrh.histogram import HdrHistogram
from hdrh.log import HistogramLogWriter

from agentsim.results.turn_series import Seconds

# Leaving such a turn out would flatter every percentile, and the format has no infinity.
UNANSWERED_SECONDS = 24 * 3600

_NANOSECONDS = 10**9  # the unit that the format's tools assume
_SHORTEST_INTERVAL = 10  # seconds
_MOST_INTERVALS = 60


def as_histogram_log(dues: Seconds, silences: Seconds) -> str:
    text = io.StringIO()
    writer = HistogramLogWriter(text)
    writer.output_log_format_version()
    writer.output_comment("[Silence of scored turns, in nanoseconds, by when they were due]")
    writer.output_comment(f"[A turn with no reply is recorded as {UNANSWERED_SECONDS} seconds]")
    writer.output_base_time(0)
    writer.output_legend()
    length = _SHORTEST_INTERVAL * max(1, math.ceil(np.ptp(dues) / _SHORTEST_INTERVAL / _MOST_INTERVALS))
    intervals = np.maximum(dues, 0) // length
    for interval in np.unique(intervals).tolist():
        histogram = HdrHistogram(1, 2 * UNANSWERED_SECONDS * _NANOSECONDS, 3)
        within = np.clip(silences[intervals == interval], 0, UNANSWERED_SECONDS)
        for seconds, count in zip(*np.unique(within, return_counts=True), strict=True):
            histogram.record_value(round(seconds * _NANOSECONDS), int(count))
        histogram.set_start_time_stamp(interval * length * 1000)
        histogram.set_end_time_stamp((interval + 1) * length * 1000)
        writer.output_interval_histogram(histogram)
    return text.getvalue()
