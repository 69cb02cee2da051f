"""Fits the estimator to rows.csv, and scores it by leaving out one whole source at a time.

    python benchmarks/estimates/fit.py           # prints the scores
    python benchmarks/estimates/fit.py --write   # and replaces agentsim/profiles/estimates/efficiencies.json

A source's rows are scored with coefficients and ranges that were fitted without them, by playing each through
the modelled engine that a run uses. So are its whole agents in pipelines.yaml.
It takes some minutes, and repeats exactly.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from unittest import mock

import numpy as np
from fitting import Observation, coefficients, fit_changes, fit_range, observe
from peer import ask_peer
from pipelines import PublishedAgent, read_agents
from rows import Row, read_rows

from agentsim.profiles.estimates import estimator
from agentsim.profiles.estimates.runtimes import FITTED, Efficiency, widening
from agentsim.records.turn import STAGES

Fitted = dict[str, Efficiency]

# `by source` is the median of the sources' own median errors, and `bias` the median error with its sign.
_COLUMNS = "figures", "sources", "median error", "p90", "by source", "bias", "in range", "slower"


@dataclass(frozen=True)
class Score:
    """Holds a published figure beside a range that was fitted without its source."""

    source: str
    figure: str
    engine: str
    measured: float
    low: float
    middle: float
    high: float

    @property
    def error(self) -> float:
        return self.middle / self.measured - 1


def fit_stage(observations: Sequence[Observation], stage: str) -> dict[str | None, Fitted]:
    """By the source that is left out, and under None with all of them."""
    left_out = [None, *dict.fromkeys(seen.row.source for seen in observations)]
    kept = {source: [seen for seen in observations if seen.row.source != source] for source in left_out}
    changes = {source: fit_changes(kept[source], stage) for source in left_out}
    counts = {source: _count_sources(kept[source]) for source in left_out}
    fits = {}
    for source in left_out:
        current = [seen for seen in kept[source] if not seen.row.is_superseded]
        rows = [seen.row for seen in current]
        unseen = np.array([changes[row.source][row.key] for row in rows])
        widths = np.log(
            [widening(counts[row.source][row.key].get(row.family, 0), row.speaks_by_tokens) for row in rows]
        )
        fast, slow = fit_range(current, unseen, widths)
        fits[source] = {
            key: Efficiency(coefficients(key, change), fast, slow, counts[source][key])
            for key, change in changes[source].items()
        }
    return fits


def _count_sources(observations: Sequence[Observation]) -> dict[str, dict[str, int]]:
    """By key and family. A CPU that was measured says little of the one that a user will have."""
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for key, family, _ in sorted({(seen.row.key, seen.row.family, seen.row.source) for seen in observations}):
        if not key.endswith("cpu"):
            counts[key][family] = counts[key].get(family, 0) + 1
    return counts


def score_row(row: Row, unseen: Efficiency) -> Iterator[Score]:
    ends = row.play_range(unseen)
    for figure, measured in row.measured.items():
        kinds = kind_of_figure(row, figure), kind_of_engine(row, figure)
        yield Score(row.source, *kinds, measured, *(getattr(timing, figure) for timing in ends))


def score_agent(agent: PublishedAgent, unseen: Fitted) -> Iterator[Score]:
    cards = "several cards" if "device" in agent.llm else "one card"
    with mock.patch.object(estimator, "fitted_efficiencies", lambda: unseen):
        for load, measured in agent.median_ms.items():
            ends = (agent.predicted_ms(load, end) for end in ("fast", "middle", "slow"))
            yield Score(
                agent.source, f"a pipeline's silence, {cards}", f"{agent.card}, {load}", measured, *ends
            )


def beside_peer(python: str, rows: Sequence[Row], without: Callable[[str], Fitted]) -> Iterator[Score]:
    """Scores both tools on the rows that both can answer. The peer gives no range."""
    for row, answer in zip(rows, ask_peer(python, [row.cells for row in rows]), strict=True):
        for figure in answer.keys() & row.measured.keys():
            ours = getattr(row.play(without(row.source)[row.key]), figure)
            rows_of = "its own rows" if row.source in ("aic-silicon", "inferencemax") else "other rows"
            for tool, seconds in ("agentsim", ours), ("aiconfigurator", answer[figure]):
                name = f"{kind_of_figure(row, figure)}, {rows_of}: {tool}"
                yield Score(row.source, name, "", row.measured[figure], seconds, seconds, seconds)


def kind_of_figure(row: Row, figure: str) -> str:
    if row.cells["load"] == "kernels":
        return "Whisper's layers alone"
    if row.stage != "llm":
        return "a speech request" if figure == "request" else "first audio of a streaming voice"
    figures = {"token": "time between tokens", "first": "first token", "request": "a whole LLM request"}
    return figures[figure] + ", old builds" * row.is_superseded


def kind_of_engine(row: Row, figure: str) -> str:
    if row.stage != "llm":
        return f"{row.family}, {'CPU' if row.cells['threads'] else 'card'}"
    runtime = "llama.cpp" if row.cells["runtime"] == "llama.cpp" else "servers"
    alone = row.cells["streams"] == "1"
    return f"{runtime}, {kind_of_figure(row, figure)}, {'one stream' if alone else 'under load'}"


def print_table(scores: Sequence[Score], heading: str) -> None:
    """Prints a row for each value of that field."""
    print(f"\n| {heading} | {' | '.join(_COLUMNS)} |\n{'|---' * (len(_COLUMNS) + 1)}|")
    for name in sorted({getattr(score, heading) for score in scores}):
        some = [score for score in scores if getattr(score, heading) == name]
        sources = {score.source for score in some}
        medians = [np.median([abs(own.error) for own in some if own.source == source]) for source in sources]
        errors = np.array([score.error for score in some])
        shares = (
            *np.percentile(abs(errors), (50, 90)),
            np.median(medians),
            np.median(errors),
            np.mean([score.low <= score.measured <= score.high for score in some]),
            np.mean([score.measured > score.high for score in some]),
        )
        print(f"| {name} | {len(some)} | {len(sources)} | {' | '.join(f'{share:.0%}' for share in shares)} |")


def write(fitted: Fitted) -> None:
    entries = {
        key: vars(fit) | {"middle": {name: value for name, value in vars(fit.middle).items() if value}}
        for key, fit in fitted.items()
        if not key.endswith("dated")
    }
    FITTED.write_text(json.dumps(entries, indent=2) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--peer", metavar="PYTHON", help="of an environment that has aiconfigurator")
    arguments = parser.parse_args()
    rows = read_rows()
    fits = {
        stage: fit_stage([seen for row in rows if row.stage == stage for seen in observe(row)], stage)
        for stage in STAGES
    }

    def without(source: str | None) -> Fitted:
        return {key: fit for stage in fits.values() for key, fit in stage.get(source, stage[None]).items()}

    if arguments.write:
        write(without(None))
    agents = [score for agent in read_agents() for score in score_agent(agent, without(agent.source))]
    print("| source | card, load | published, ms | fast | middle | slow |\n" + "|---" * 6 + "|")
    for point in agents:
        figures = " | ".join(f"{ms:.0f}" for ms in (point.measured, point.low, point.middle, point.high))
        print(f"| {point.source} | {point.engine} | {figures} |")
    engines = [score for row in rows for score in score_row(row, without(row.source)[row.key])]
    print_table(agents + engines, "figure")
    print_table(engines, "engine")
    print_table(engines, "source")
    if arguments.peer:
        print_table([*beside_peer(arguments.peer, rows, without)], "figure")


if __name__ == "__main__":
    main()
