"""The commands that list what can be used: `engines` and `cards`."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from agentsim.cli.options import Json, quantity
from agentsim.errors import BadInput

if TYPE_CHECKING:
    from agentsim.engines.kinds import KindListing
_MOST_TOKENS = 5_000_000  # for one card, which is some seconds of simulation


def engines(
    as_json: Annotated[bool, Option("--json", help="Print the list as JSON.")] = False,
) -> None:
    """List the engines, which can run here, and what to install."""
    from agentsim.engines.kinds import list_engines

    listings = list_engines()
    if as_json:
        print(dumps({"engines": [asdict(listing) for listing in listings]}, indent=2))
    else:
        _show(listings)


def _show(listings: "list[KindListing]") -> None:
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    whole = [Column(header, no_wrap=True) for header in ("kind (names)", "stage", "runs here", "clones")]
    table = Table(*whole, Column("licence", overflow="fold"), box=None, pad_edge=False)
    for listing in listings:
        names = "".join(f"\n  {name}" for name in listing.names if name != listing.kind)
        clones = {True: "yes", False: "no", None: ""}[listing.clones if listing.stage == "tts" else None]
        cells = listing.kind + names, listing.stage, _where(listing), clones, listing.licence
        table.add_row(*cells, style=None if listing.available else "dim")
    console.print(table)
    for listing in listings:
        if listing.problem:
            console.print(f"\n{listing.kind}: {listing.problem}")
        if listing.install:
            console.print(f"  {listing.install}", soft_wrap=True)  # on one line, to be pasted


def _where(listing: "KindListing") -> str:
    if not listing.available:
        return "no"
    if listing.runs == "local":
        return f"on {', '.join(listing.devices)}"
    return "with a URL" if listing.runs == "server" else "yes"


def cards(
    names: Annotated[
        list[str] | None, Argument(metavar="[CARD]...", help="The cards to list or time. Default: all.")
    ] = None,
    llm: Annotated[
        str | None, Option(metavar="MODEL", help="Time this LLM: a hub id, or a folder with a config.json.")
    ] = None,
    asr: Annotated[
        str | None, Option(metavar="MODEL", help="Time this ASR, such as whisper-small or parakeet.")
    ] = None,
    tts: Annotated[
        str | None, Option(metavar="MODEL", help="Time this voice, such as kokoro, piper or orpheus.")
    ] = None,
    runtime: Annotated[
        str | None, Option(metavar="NAME", help="What runs the model, such as vllm, llama.cpp or onnx.")
    ] = None,
    quantisation: Annotated[
        str | None, Option(metavar="NAME", help="The weights' precision, such as bf16, fp8 or q4_k_m.")
    ] = None,
    tensor_parallel: Annotated[
        int | None, Option(metavar="N", min=1, max=16, help="Split an LLM across this many cards.")
    ] = None,
    streams: Annotated[int, Option(metavar="N", min=1, max=4096, help="Requests kept in flight.")] = 1,
    prompt_tokens: Annotated[
        int, Option(metavar="N", min=1, max=500_000, help="The tokens in each prompt.")
    ] = 512,
    output_tokens: Annotated[
        int, Option(metavar="N", min=1, max=100_000, help="The tokens in each reply.")
    ] = 64,
    audio: Annotated[str, Option(metavar="3s", help="The length heard or spoken.")] = "3s",
    json: Json = False,
) -> None:
    """List the cards to estimate on, or time one engine on them."""
    from agentsim.cli.output import show
    from agentsim.engines.resolved import ResolvedEngine
    from agentsim.profiles.estimates.alone import Workload
    from agentsim.profiles.estimates.listing import cards_report, list_cards, time_cards
    from agentsim.readers.document import Key, Origin, Place
    from agentsim.records.turn import STAGES
    from agentsim.scenarios.units import PositiveSeconds

    named = [name.strip() for several in names or () for name in several.split(",") if name.strip()]
    models = {stage: model for stage, model in zip(STAGES, (asr, llm, tts), strict=True) if model is not None}
    choices = {"runtime": runtime, "quantisation": quantisation, "tensor_parallel": tensor_parallel}
    settings = {key: value for key, value in choices.items() if value is not None}
    if len(models) > 1:
        raise BadInput(
            "give one of --llm, --asr and --tts; for a whole agent, use `agentsim capacity --profile`"
        )
    if settings and not models:
        raise BadInput("there is no model to time; name one with --llm, --asr or --tts")
    if tensor_parallel and llm is None:
        raise BadInput("--tensor-parallel is for an LLM; remove it")
    workload = Workload(streams, prompt_tokens, output_tokens, quantity("--audio", audio, PositiveSeconds))
    if (
        workload.audio > 3600
        or streams * (prompt_tokens + output_tokens if llm else workload.audio * 15) > _MOST_TOKENS
    ):
        raise BadInput(
            f"that is over the limit of {_MOST_TOKENS:,} tokens in flight, or 1h of audio; ask for less"
        )

    if not models:
        summary = list_cards(named)
    else:
        ((stage, model),) = models.items()
        places: dict[Key, Place] = {(): Place("", Path())}
        settings |= {"stage": stage, "model": model, **workload.settings(stage)}
        summary = time_cards(named, ResolvedEngine(stage, "estimated", settings, Origin(places)), workload)
    show(summary, cards_report(summary), json)
