"""Readies a running agent for a run: starts the diallers, and makes one call to see that it answers."""

import asyncio
import math
import os
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup

from agentsim.agents.dialled import DialledAgent, Opening
from agentsim.agents.dialler import DiallerLink
from agentsim.agents.line import NotUnderstood
from agentsim.agents.replies import SHORTEST_IDLE
from agentsim.agents.transports.interface import Destination
from agentsim.callers.call import Caller, Speech
from agentsim.engines.hardware import usable_cores
from agentsim.engines.interface import About
from agentsim.engines.libraries import require_libraries
from agentsim.engines.remote.processes import find_server
from agentsim.errors import CannotDial, CannotRun
from agentsim.records.run import CallCounts
from agentsim.records.turn import Turn
from agentsim.records.warnings import warn
from agentsim.reports.wording import counted
from agentsim.results.statistics import Distribution
from agentsim.results.tally import Tally
from agentsim.runtime.sampler import Sampler
from agentsim.scenarios.agent import AGENT_KINDS, KEYPAD_KINDS
from agentsim.scenarios.calls import Call
from agentsim.scenarios.endpoints import Address
from agentsim.scenarios.schema import Scenario, expected_calls
from agentsim.secrets import conceal, hide_in_error

_TRIAL_REPLY_SECONDS = 10.0  # an agent that is slower is for the run to judge
_TRIAL_LISTEN_SECONDS = 0.3
_NOTICED_SECONDS = 1.5  # by when a prompt that is due has been heard
_RELEASE_SECONDS = 0.5  # for the agent to free the trial call's place
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_THREAD_LIMIT": "1"}  # idle ones spin, in numpy and the VAD
_EXIT_SECONDS = 5.0
_MOST_DOUBTED = 0.02  # of the turns


def destination_of(scenario: Scenario) -> Destination | None:
    """Reads where the scenario's agent is dialled. Raises BadInput, and CannotRun for a missing library."""
    if not scenario.agent:
        return None
    if scenario.slo.answer_p95:
        raise scenario.origin.at("slo", "answer_p95").error(
            "cannot be measured by dialling, since audio does not tell a filler from the answer; remove it, "
            "or add --set slo.answer_p95=null"
        )
    for number, dialogue in enumerate(scenario.calls.dialogues):
        presses = [index for index, turn in enumerate(dialogue.turns) if turn.press]
        if presses and scenario.agent.kind not in KEYPAD_KINDS:
            raise scenario.origin.at("calls", "dialogues", number, "turns", presses[0], "press").error(
                f"{scenario.agent.kind} has no way to send a key; only {', '.join(KEYPAD_KINDS)} do"
            )
    if extra := AGENT_KINDS[scenario.agent.kind].extra:
        require_libraries(f"Dialling over {extra[0]}", About(extra[1], scenario.agent.kind))
    return Destination.of(scenario.agent, scenario.origin.at("agent"))


class Dialling:
    def __init__(self, scenario: Scenario, destination: Destination, tally: Tally) -> None:
        self.agent = DialledAgent()
        self.lost: str | None = None  # why the run cannot go on
        self._scenario, self._destination, self._tally = scenario, destination, tally
        self._diallers: list[tuple[subprocess.Popen[bytes], DiallerLink]] = []
        self._agent_pids: list[int] = []
        self._where = conceal(destination.settings.url, "url")

    @asynccontextmanager
    async def open(self, trial: Call, speech: Speech) -> AsyncIterator[DialledAgent]:
        """Starts the diallers and makes a trial call. Leaving hangs up every call. Raises CannotRun."""
        from rich.console import Console  # slow to import, and a prediction has no use for it

        settings, calls = self._destination.settings, expected_calls(self._scenario)
        self._agent_pids = self._find_agent()
        notice = f"Dialling {self._where} ({settings.kind}): one trial call, then up to {calls:,} at once."
        Console(stderr=True).print(notice, markup=False, highlight=False, soft_wrap=True)
        share = AGENT_KINDS[settings.kind].calls_per_dialler
        needed = min(math.ceil(calls / share), math.ceil(usable_cores()))
        async with anyio.create_task_group() as links:
            try:
                for _ in range(settings.diallers or needed):
                    await self._start_dialler(links)
                await self.make_trial_call(trial, speech)
                self._tally.run.calls = self.agent.calls = CallCounts()
                self._tally.lags = Distribution()
                self.agent.turns, self.agent.doubts, self.agent.notes = 0, Counter(), Counter()
                self.agent.connected = self._tally.connects.add
                yield self.agent
            finally:
                links.cancel_scope.cancel()
                self._stop_diallers()
                run, turns = self._tally.run, self.agent.turns
                run.padded_share = self.agent.doubts.pop("padded", 0) / max(1, turns)
                for (code, what), count in self.agent.notes.items():
                    run.warnings.append(warn(code, what=what, calls=counted(count, "call")))
                for code, count in self.agent.doubts.items():
                    warning = warn(code, count=count, turns=turns)
                    run.warnings.append(warning if count > _MOST_DOUBTED * turns else warning.as_note())

    def sampler(self) -> Sampler:
        return Sampler([], self._agent_pids, [process.pid for process, _ in self._diallers])

    def _find_agent(self) -> list[int]:
        settings = self._destination.settings
        if settings.process is None:
            return []
        port = None if settings.kind == "sip" else Address(settings.url).port
        if not (found := find_server(settings.process, port)):
            raise CannotRun(
                f"agent.process: there is no process {settings.process!r} on this machine; "
                "give the id or name that `ps` shows."
            )
        return [process.pid for process in found]

    async def _start_dialler(self, links: TaskGroup) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "agentsim.agents.dialler", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C must leave it alive, to hang up
            )
        link = DiallerLink(*await asyncio.open_connection(sock=ours))
        self._diallers.append((process, link))
        link.post(None, "begin", self._destination)
        if not await anext(link.calls(), None):  # its first report shows that it has started
            raise CannotRun("a dialler process failed to start; its error is above")
        self.agent.diallers.append(link.proxy())
        links.start_soon(self._relay, link)

    async def _relay(self, link: DiallerLink) -> None:
        async for call, method, arguments in link.calls():
            if target := self if call is None else self.agent.lines.get(call):
                getattr(target, method)(*arguments)
        self.lost = "a dialler process ended during the run, and its calls with it"

    def ran_late(self, beats: Counter[float]) -> None:
        for seconds in beats.elements():
            self._tally.lags.add(seconds)

    def _stop_diallers(self) -> None:
        for _, link in self._diallers:
            link.close()
        for process, _ in self._diallers:
            try:
                process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    async def make_trial_call(self, call: Call, speech: Speech) -> None:
        """Learns the agent's opening. It may hang up, unless that is before the caller's first word."""
        settings, agent, trial = self._destination.settings, self.agent, _TrialTurns()
        listens = settings.opening_wait if settings.greeting_wait else 0
        agent.opening = Opening(quiet=listens, seconds=math.inf if listens else 0)
        async with agent.dial(call) as line, anyio.create_task_group() as talking:
            agent.opening = Opening()
            caller = Caller(
                line, replace(call, turns=call.turns[:1]), speech, self._scenario.turn_taking, trial
            )
            talking.start_soon(caller.talk, anyio.current_time())
            while not (trial.is_over(agent.opening) or line.failure or self.lost):
                await anyio.sleep(0.02)
            never_began = bool(line.failure and not trial.heard and not line.spoken_to)
            await anyio.sleep(_TRIAL_LISTEN_SECONDS)
            talking.cancel_scope.cancel()
        ignored = " and ".join(what for code, what in self.agent.notes if code == "ignored_messages")
        if ignored and not trial.heard:
            raise CannotRun(
                f"cannot dial {self._where}: nothing was heard, and the agent sent {ignored}, which the "
                "carrier ignores. Mend those, or check agent.kind and agent.dialect."
            )
        if never_began or isinstance(line.failure, NotUnderstood):
            speaks = settings.dialect or settings.kind
            fix = f"Check that the agent is running there, and that it takes {speaks} calls."
            raise CannotDial(f"cannot dial {self._where}: {hide_in_error(str(line.failure))}. {fix}")
        if settings.detect == "speech" and trial.sounded and not trial.heard:
            raise CannotDial(
                f"the agent at {self._where} made sound in the trial call, but never spoke. If it is a test "
                "agent that plays tones, set `detect: sound` under `agent`, or add --set agent.detect=sound. "
                "If it speaks over a background as loud as its voice, turn that down."
            )
        await anyio.sleep(_RELEASE_SECONDS)


class _TrialTurns:
    """Scores nothing, and watches the trial call's turns."""

    def __init__(self) -> None:
        self._turns: list[Turn] = []

    @property
    def heard(self) -> bool:
        return any(turn.audible is not None for turn in self._turns)

    @property
    def sounded(self) -> bool:
        return any(turn.first_sound is not None for turn in self._turns)

    def is_over(self, opening: Opening) -> bool:
        """After a long wait in the opening, the caller is as long silent again, to hear any prompt."""
        if not self._turns:
            return False
        latest, now, waited = self._turns[-1], anyio.current_time(), opening.quiet / 2
        if waited > SHORTEST_IDLE:
            return not latest.greeting and now > (latest.ended or math.inf) + waited + _NOTICED_SECONDS
        if latest.greeting or latest.ended:
            return bool(latest.ended)
        return self.heard or (now > latest.due + _TRIAL_REPLY_SECONDS and not self.sounded)

    def open(self, turn: Turn) -> None:
        self._turns.append(turn)

    def close(self, turn: Turn) -> None:
        pass

    discard = close
