"""Starts one worker process, speaks to it, and kills it."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import anyio
import psutil

from agentsim.engines.hardware import with_descendants
from agentsim.engines.local.wire import Decoder, Ended, LoadModel, Order, Piece, Ready, Refused, encode

BOOT = Path(__file__).parent / "worker" / "boot.py"
_POOLS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA", "RAYON")
CHECK_SECONDS = 1.0
_MOST_OUTPUT = 1 << 20  # bytes kept of what the libraries print

# The seconds that a worker may be silent, by what it is awaited for: with no CPU time used, and with some.
# A slow one uses the CPU, however crowded the machine. One that is deadlocked or stopped uses none.
PATIENCE = {
    "to load": (60.0, 900.0),
    "to answer": (120.0, 600.0),  # reached only where nothing times the request out
    "to drop a cancelled request": (10.0, 180.0),  # a large model's step on an overloaded CPU takes a minute
}

OnEvent = Callable[[Piece | Ended], None]


@dataclass
class Launch:
    """Says how to start any worker of one engine."""

    name: str
    python: str
    load: LoadModel
    device: str | None = None  # that the first of them got, and so that every other must

    def environment(self) -> dict[str, str]:
        inherited = {
            "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # so that cuda:N is the card that NVML samples under that name
            "ORT_DISABLE_TELEMETRY": "1",  # onnxruntime would report to its makers
            "PYTORCH_ENABLE_MPS_FALLBACK": "1",  # or an operator that Metal lacks is an error
        } | os.environ
        # Each maths library would otherwise size its pool as if it had the machine to itself.
        pools = [f"{pool}_NUM_THREADS" for pool in _POOLS] + ["VECLIB_MAXIMUM_THREADS"]
        return inherited | dict.fromkeys(pools, str(self.load.duty.threads))


class Worker(asyncio.Protocol):
    """Events go to `on_event` straight from the loop's read, so a chunk waits for no task to be run."""

    _transport: asyncio.Transport

    def __init__(self, process: "subprocess.Popen[bytes]", output: IO[bytes], on_event: OnEvent) -> None:
        self._process, self._output, self._on_event = process, output, on_event
        self.pid = process.pid
        self._decoder, self._hung_up = Decoder(), anyio.Event()
        self._loading = anyio.CancelScope()
        self._outcome: Ready | Refused | None = None
        self._failure: Exception | None = None
        self._awaited: str | None = None  # what it has been silent about since the last look
        self._heard = self._moved = self._cpu = 0.0

    def send(self, order: Order) -> None:
        if not self._transport.is_closing():
            self._transport.write(encode(order))

    async def load(self, launch: Launch) -> Ready | Refused:
        self.send(launch.load)
        with self._loading:
            cause = await self.death(lambda: "to load")
        self._output.truncate(0)  # what it printed while loading says nothing of a later crash
        if isinstance(self._outcome, Ready):
            launch.device = launch.device or self._outcome.device
            if self._outcome.device != launch.device:
                got = f"{launch.device} and {self._outcome.device}"
                return Refused(f"its workers got different devices, {got}. Set device, or use fewer replicas")
        return self._outcome or Refused(f"while loading, its worker {cause}")

    async def death(self, awaited: Callable[[], str | None]) -> str:
        """Waits for it to end or hang, and says how it did. `awaited` gives a key of PATIENCE, or None."""
        # A child that it forked may hold the socket open, so the process is watched too.
        while not self._hung_up.is_set() and self._process.poll() is None:
            if os.fstat(self._output.fileno()).st_size > _MOST_OUTPUT:
                self._output.truncate(0)
            if why := self._hung(awaited()):
                return why
            with anyio.move_on_after(CHECK_SECONDS):
                await self._hung_up.wait()
        if self._failure:
            raise self._failure
        with anyio.move_on_after(2):  # an interpreter that is exiting closes the socket first
            await self._exit()
        return _explain(self._process.returncode) + self._last_words()

    def data_received(self, data: bytes) -> None:
        self._awaited = None
        try:
            for event in self._decoder.feed(data):
                if isinstance(event, Ready | Refused):
                    self._outcome = event
                    self._loading.cancel()
                else:
                    self._on_event(event)
        except Exception as error:  # a listener's; the loop would only log it
            self._failure = error
            self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._hung_up.set()

    def _hung(self, awaited: str | None) -> str | None:
        """Says why it must be killed, if it must. It reads the process only after a whole silent span."""
        now = time.monotonic()
        if awaited is None or awaited != self._awaited:
            self._awaited, self._heard, self._moved = awaited, now, now
            return None
        cpu, (idle, busy) = 0.0, PATIENCE[awaited]
        for pid in with_descendants([self.pid]):
            with suppress(psutil.Error):
                cpu += sum(psutil.Process(pid).cpu_times()[:4])
        if cpu != self._cpu:
            self._cpu, self._moved = cpu, now
        killed = f"hung and was killed, having failed {awaited}"
        if now - self._moved > idle:
            return f"{killed} and used no CPU for {idle:g} s"
        return f"{killed} in {busy:g} s" if now - self._heard > busy else None

    async def _exit(self) -> None:
        while self._process.poll() is None:
            await anyio.sleep(0.002)

    def _last_words(self) -> str:
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - 2000))
        text = re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", self._output.read().decode(errors="replace"))
        # Indented lines are a traceback's frames.
        lines = [line for line in text.splitlines() if line[:1].strip() and not line.startswith("Traceback")]
        words = "".join(filter(str.isprintable, " / ".join(lines[-3:])))[-400:]
        return f" (its last output: {words})" if words else ""

    @classmethod
    @asynccontextmanager
    async def start(cls, launch: Launch, on_event: OnEvent) -> AsyncIterator["Worker"]:
        """On leaving, it is killed with all that it started. Raises OSError if it cannot be started."""
        with ExitStack() as stack:
            # A file, where a pipe would need reading while the run is timed, and block the worker when full.
            output = stack.enter_context(tempfile.TemporaryFile("a+b", buffering=0))
            ours, theirs = map(stack.enter_context, socket.socketpair())
            process = subprocess.Popen(
                [launch.python, "-P", "-u", BOOT, str(theirs.fileno()), launch.name],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                env=launch.environment(),
                # Its own group keeps Ctrl-C away. Its own session would also give it its own share of
                # the CPU under Linux's autogroup scheduling, and so change what is being measured.
                process_group=0,
            )
            theirs.close()
            assert process.stdin
            stack.enter_context(process.stdin)
            worker = cls(process, output, on_event)
            try:
                loop = asyncio.get_running_loop()
                worker._transport, _ = await loop.create_unix_connection(lambda: worker, sock=ours)
                try:
                    yield worker
                finally:
                    worker._transport.abort()
            finally:
                with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for zombies
                    os.killpg(process.pid, signal.SIGKILL)
                with anyio.move_on_after(10, shield=True):
                    await worker._exit()


def _explain(status: int | None) -> str:
    if status is None:
        return "stopped answering"
    if status >= 0:
        return f"exited with status {status}"
    if -status == signal.SIGKILL:
        return "was killed by SIGKILL, perhaps for want of memory"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"
