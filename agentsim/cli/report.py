"""`agentsim report`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentsim.cli import options
from agentsim.errors import BadInput

if TYPE_CHECKING:
    from agentsim.reports.diff.regression import Margin
    from agentsim.reports.diff.summary import Diff


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR...",
            help="A run's or a plan's folder; or several runs', or two sweeps', the base first.",
        ),
    ],
    max_regression: Annotated[
        str | None,
        typer.Option(
            metavar="10%|50ms",
            help="Judge against the base, not the SLO: fail only beyond both this and the noise.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Where pages go. Default: DIR itself; for several, a new folder in runs/."
        ),
    ] = None,
    quote: options.Quote = False,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    check: options.Check = False,
    details: options.Details = False,
    junit: options.Junit = None,
) -> None:
    """Draw a saved result again, or set runs or sweeps side by side."""
    from agentsim.cli.output import show, show_result
    from agentsim.reports.diff.page import diff_blocks
    from agentsim.reports.diff.summary import Diff
    from agentsim.reports.junit import JunitCase, gated_cases, write_junit
    from agentsim.reports.redrawing import plan_file, redraw, save_diff
    from agentsim.results.judge import worst

    output = options.OutputOptions(out, overwrite, json, check, details, junit)
    margin = None if max_regression is None else _margin(max_regression, len(folders))
    plan, alone = plan_file(folders[0]), len(folders) == 1
    if quote and (plan or not alone):
        raise BadInput("--quote: only a run's own page shows single turns; name one run's folder")
    if plan and alone:
        from agentsim.cli.plans import show_again

        show_again(plan, output)
    if alone:
        summary, saved = redraw(folders[0], out, overwrite, quote=quote)
    else:
        summary = _side_by_side(folders, margin)
        saved = save_diff(summary, folders, out, overwrite)
    verdict = summary.verdict
    if isinstance(summary, Diff):
        show(summary, diff_blocks(summary, details), json, saved)
        verdict = verdict or worst(point.verdict for point in summary.points[1:])
        if junit:
            write_junit(
                junit, JunitCase(summary.name, "verdict", verdict, summary.answer), gated_cases(summary)
            )
    else:
        show_result(summary, output, saved)
    if check:
        raise typer.Exit(options.check_status(verdict))


def _side_by_side(folders: list[Path], margin: "Margin | None") -> "Diff":
    from agentsim.reports.redrawing import plan_file, runs_side_by_side

    sweeps = [file for file in map(plan_file, folders) if file and file.stem == "sweep"]
    if len(sweeps) == len(folders) == 2:
        from agentsim.planning.sweep.gate import gate

        return gate(sweeps[0], sweeps[1], margin)
    return runs_side_by_side(folders, margin)


def _margin(written: str, folders: int) -> "Margin":
    from agentsim.reports.diff.regression import Margin
    from agentsim.scenarios.units import parse_duration

    if folders < 2:
        raise BadInput("--max-regression: needs two folders, as in `agentsim report BASE NEW`")
    figure, percent, rest = written.strip().partition("%")
    with suppress(ValueError):
        if not percent:  # a bare 0.1 has no unit, and is refused
            return Margin(ms=1000 * seconds) if (seconds := parse_duration(figure)) else Margin(share=0.0)
        if not rest and 0 <= (share := float(figure) / 100) < 1000:
            return Margin(share=share)
    raise BadInput(f"--max-regression: {written!r} is neither a share nor a time; write it as 10% or 50ms")
