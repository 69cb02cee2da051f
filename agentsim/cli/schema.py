"""`agentsim schema`."""

import sys
from typing import Annotated

import typer


def schema(
    result: Annotated[bool, typer.Option("--result", help="Print that of result.json instead.")] = False,
) -> None:
    """Print the JSON Schema of a scenario, for editors."""
    from agentsim.authoring.json_schema import scenario_schema
    from agentsim.records.files import as_json, json_schema
    from agentsim.results.model import Result

    sys.stdout.write(as_json(json_schema(Result) if result else scenario_schema()))
