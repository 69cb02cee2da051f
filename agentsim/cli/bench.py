"""`agentsim bench`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from agentsim.cli.options import (
    Budget,
    Details,
    Json,
    Out,
    OutputOptions,
    Overwrite,
    PlanOptions,
    measuring_time,
)
from agentsim.errors import BadInput

_MOST_STREAMS = 1000


def bench(
    engines: Annotated[
        list[str],
        typer.Argument(
            metavar="ENGINE",
            help="A TTS engine's name, a server's URL, or a delay. NAME=ENGINE renames it.",
            show_default=False,
        ),
    ],
    concurrency: Annotated[
        str | None, typer.Option(metavar="N,N,...", help="Also play this many continuous streams.")
    ] = None,
    duration: Annotated[
        str, typer.Option(metavar="TIME", help="How long to score each number of streams.")
    ] = "20s",
    texts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Your own texts, one on each line.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Timed runs of each text.")] = 5,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting for all engines, or NAME.KEY for one."),
    ] = None,
    language: Annotated[str, typer.Option(metavar="CODE", help="The language of the texts.")] = "en",
    seed: Annotated[int, typer.Option(metavar="N", help="Chooses the streams' sentences.")] = 0,
    budget: Budget = None,
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
    details: Details = False,
) -> None:
    """Time TTS engines alone, by text length and number of streams."""
    from agentsim.cli.plans import answer
    from agentsim.planning.bench.config import USUAL_TEXTS, BenchConfig, engines_alone
    from agentsim.planning.bench.search import BenchPlanner
    from agentsim.readers.bench_texts import read_texts

    config = BenchConfig(
        read_texts(texts or USUAL_TEXTS), runs, _counts(concurrency), measuring_time(duration), language, seed
    )
    planner = BenchPlanner(engines_alone(engines, settings or (), config), config)
    answer(
        planner, PlanOptions(budget=budget, workers=1), OutputOptions(out, overwrite, json, details=details)
    )


def _counts(written: str | None) -> tuple[int, ...]:
    if written is None:
        return ()
    words = written.replace(",", " ").split()
    if not words or not all(
        re.fullmatch(r"0*[1-9]\d{0,5}", word) and int(word) <= _MOST_STREAMS for word in words
    ):
        raise BadInput(
            f"--concurrency: cannot use {written!r}; give 1 to {_MOST_STREAMS} streams, like 1,4,16"
        )
    return tuple(sorted(set(map(int, words))))
