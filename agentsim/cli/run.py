"""`agentsim run`."""

import shlex
from typing import Annotated

import typer

from agentsim.cli import options
from agentsim.errors import INTERRUPTED, BadInput, CannotRun


@options.grouped
def run(
    asked: options.ScenarioOptions,
    output: options.OutputOptions,
    save_call: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="Write call N, counted from 0, as a WAV with the caller on the left."
        ),
    ] = None,
    record: Annotated[
        bool, typer.Option("--record", help="Write the five slowest calls as stereo WAVs.")
    ] = False,
    quote: options.Quote = False,
    what_if: Annotated[
        bool,
        typer.Option(
            "--what-if", help="After a prediction, rank single changes by the silence that each saves."
        ),
    ] = False,
    until_decided: options.UntilDecided = False,
    metrics_port: options.MetricsPort = None,
) -> None:
    """Play concurrent calls, and report what the callers heard."""
    from rich.console import Console

    from agentsim.cli.output import say, show_result
    from agentsim.engines.local.memory import DoesNotFit
    from agentsim.planning.run_spec import prepared_to_decide
    from agentsim.planning.what_if import check_can_change, with_changes_ranked
    from agentsim.records.facts import MemoryPool
    from agentsim.records.folders import check_unused, new_folder
    from agentsim.reports.answer import next_step
    from agentsim.reports.live import LiveView
    from agentsim.runtime.metrics import serve_metrics
    from agentsim.runtime.run import BrokenRun, play
    from agentsim.runtime.setup import RunObserver
    from agentsim.secrets import hide_in_error

    experiment, out, check = asked.experiment(), output.out, output.check
    setup, metrics = experiment.setup(), serve_metrics(metrics_port)
    if check and not experiment.slo:
        raise BadInput(options.NO_SLO)
    if what_if:
        check_can_change(experiment)
    check_unused(out, output.overwrite)
    try:
        setup = prepared_to_decide(experiment, until_decided)
    except KeyboardInterrupt:
        say("Interrupted before the run began, so there is no result.")
        raise
    folder = new_folder(out, experiment.scenario.name, output.overwrite)
    try:
        # A prediction is usually over before progress would be of any use.
        with LiveView(Console(stderr=True), quiet_for=0.0 if setup.on_wall_clock else 2.0) as view:
            observer = RunObserver(view.turn, view.progress).beside(metrics)
            played = play(setup, folder, observer, save_call, quote=quote, record=record)
    except BrokenRun as broken:
        show_result(broken.result, output, folder if (folder / "result.json").exists() else None)
        raise
    result = played.result
    if what_if:
        from agentsim.cli.plans import shown_executor

        with shown_executor() as executor:
            result = with_changes_ranked(executor, experiment, played, folder, quote)
    changes = [word for setting in asked.settings or () for word in ("--set", setting)]
    stack = _as_typed(asked, "profile", "seed", "asr", "llm", "tts", "agent")
    arguments = shlex.join(map(hide_in_error, [asked.scenario, *stack, *changes]))
    step = next_step(result, arguments, shlex.join(_as_typed(asked, "concurrency")))
    show_result(result, output, folder, step)
    if result.interrupted or (what_if and executor.interrupted.is_set()):
        raise typer.Exit(INTERRUPTED)
    if result.turns.failed == result.turns.scored > 0:
        raise CannotRun("every turn failed, so nothing was timed; the warnings give the causes")
    if check:
        raise typer.Exit(options.check_status(result.verdict))
    if setup.on_wall_clock and result.verdict == "does_not_fit":  # for a prediction, that is the answer
        pools = (MemoryPool(name, pool.size_mb, pool.parts_mb) for name, pool in result.memory.items())
        raise DoesNotFit(*(pool for pool in pools if not pool.fits))


def _as_typed(asked: options.ScenarioOptions, *flags: str) -> list[str]:
    given = {flag: value for flag in flags if (value := getattr(asked, flag)) is not None}
    return [word for flag, value in given.items() for word in (f"--{flag}", value)]
