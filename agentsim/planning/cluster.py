"""Plays predictions on a Dask cluster, whose workers have agentsim but none of the user's files."""

import logging
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from agentsim.engines.interface import About
from agentsim.engines.libraries import require_libraries
from agentsim.errors import AgentsimError, BadInput, CannotRun
from agentsim.planning.inputs import code_digest, recordings
from agentsim.planning.run_spec import RunOutcome, RunSpec
from agentsim.planning.workers import Workers, play_within

_PATIENCE = 20.0  # seconds, for the scheduler to answer and for its first worker to join
_SAME_INSTALL = "install the same agentsim, with its dask extra, on the scheduler and on every worker"


class Cluster(Workers):
    """Dask plays a run again if its worker is lost."""

    def __init__(self, address: str, seconds: float) -> None:
        """Connects to the scheduler, waiting no longer than `seconds`. Raises BadInput and CannotRun."""
        super().__init__(count=512)  # more than it has workers, so that Dask does the queueing
        require_libraries("--scheduler", About(packages={"distributed": "distributed"}, extra="dask"))
        self._client = _connected(address, max(1.0, min(_PATIENCE, seconds)))
        self._executor = self._client.get_executor(pure=False)
        self._sent: dict[Path, Any] = {}

    def start(self) -> None:
        """Its workers are already running."""

    def submit(self, spec: RunSpec, seconds: float) -> Future[RunOutcome]:
        """As a task's result, a recording crosses once to each worker, and again if one is lost."""
        paths = recordings(spec.experiment.scenario)
        with self._wording_failures():
            for path in {*paths} - {*self._sent}:
                self._sent[path] = self._client.submit(bytes, path.read_bytes(), pure=False)
            files = {str(path): self._sent[path] for path in paths}
            future: Future[RunOutcome] = self._executor.submit(_play, spec, seconds, files, code_digest())
        return future

    def result(self, future: Future[RunOutcome]) -> RunOutcome:
        with self._wording_failures():
            return future.result()

    def check(self) -> None:
        """A result that was on its way when the scheduler went would be waited for without end."""
        if self._client.status != "running":
            raise CannotRun("the Dask scheduler stopped answering; start it again") from None

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _wording_failures(self) -> Iterator[None]:
        try:
            yield
        except AgentsimError:
            raise
        except Exception as error:  # whatever a worker or the scheduler met arrives here
            self.check()
            problem = f"the cluster failed it ({type(error).__name__}: {error})"
            raise CannotRun(f"{problem}; {_SAME_INSTALL}") from None


def _connected(address: str, patience: float) -> Any:
    """The address is checked first: a client that fails on one cannot be closed, and hangs the exit."""
    from distributed import Client
    from distributed.comm.addressing import get_address_host_port

    for name in ("distributed.client", "tornado.application"):  # which log the tracebacks of lost connections
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        host, port = get_address_host_port(address)
    except ValueError:
        host, port = "", 0
    if not (host and 0 < port < 65536):
        raise BadInput("--scheduler: cannot read the address; write it like tcp://127.0.0.1:8786")
    try:
        client: Any = Client(address, timeout=patience, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        problem = "no Dask scheduler answers there; start one with `dask scheduler`"
        raise CannotRun(f"--scheduler: {problem}") from None
    try:
        client.wait_for_workers(1, timeout=patience)
    except TimeoutError:
        client.close()
        raise CannotRun("--scheduler: it has no workers; start some with `dask worker ADDRESS`") from None
    return client


def _play(spec: RunSpec, seconds: float, files: dict[str, bytes], code: str) -> RunOutcome:
    """Plays a run on a worker, with copies of its recordings."""
    if code != code_digest():
        problem = "a worker runs other code than this agentsim, or other versions of Python, numpy or scipy"
        raise CannotRun(f"{problem}; {_SAME_INSTALL}, and restart them")
    scenario = spec.experiment.scenario.model_copy(deep=True)
    with TemporaryDirectory() as folder:
        copies = {}
        for number, path in enumerate(recordings(scenario)):
            copies[path] = Path(folder, f"{number}{path.suffix}")
            copies[path].write_bytes(files[str(path)])
        for dialogue in scenario.calls.dialogues:
            for index, turn in enumerate(dialogue.turns):
                if audio := turn.audio:
                    copy = [copies[path] for path in audio] if isinstance(audio, list) else copies[audio]
                    dialogue.turns[index] = turn.model_copy(update={"audio": copy})
        return play_within(replace(spec, experiment=replace(spec.experiment, scenario=scenario)), seconds)
