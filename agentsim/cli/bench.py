"""`agentsim bench`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from agentsim.cli.options import Budget, Json, Out, Overwrite, measuring_time
from agentsim.errors import INTERRUPTED, BadInput, CannotRun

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
) -> None:
    """Time TTS engines alone, by text length and number of streams."""
    from agentsim.cli.output import say, show
    from agentsim.planning import executor
    from agentsim.planning.bench.config import USUAL_TEXTS, BenchConfig, plan_engines, read_texts
    from agentsim.planning.bench.measuring import Bench
    from agentsim.planning.bench.report import for_terminal, save
    from agentsim.records.folders import new_folder

    allowance = executor.Budget.read(budget)
    config = BenchConfig(
        read_texts(texts or USUAL_TEXTS), runs, _counts(concurrency), measuring_time(duration), language, seed
    )
    timed = Bench(plan_engines(engines, settings or (), config), config, say, allowance)
    folder = new_folder(out, "bench", overwrite)  # now, so that one that cannot be made costs no wait
    try:
        timed.measure()
        if any(one.trials for one in timed.findings):
            show(save(timed, folder), for_terminal, json, folder)
        elif timed.interrupted:
            say("Interrupted before anything was measured.")
        else:
            raise CannotRun("no engine could be measured; the reasons are above.")
    finally:
        if out is None:
            with suppress(OSError):
                folder.rmdir()  # which succeeds only if nothing was saved
    if timed.interrupted:
        raise typer.Exit(INTERRUPTED)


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
