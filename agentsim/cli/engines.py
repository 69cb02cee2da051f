"""`agentsim engines`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from agentsim.engines.kinds import KindListing


def engines(
    as_json: Annotated[bool, typer.Option("--json", help="Print the list as JSON.")] = False,
) -> None:
    """List the engines, which can run here, and what to install."""
    from agentsim.engines.kinds import list_engines

    listings = list_engines()
    if as_json:
        print(json.dumps({"engines": [asdict(listing) for listing in listings]}, indent=2))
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
