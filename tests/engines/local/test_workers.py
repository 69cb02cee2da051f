import os
import signal
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

import anyio
import numpy as np
import psutil
import pytest

from agentsim.audio.clips import CALLER_RATE, Audio
from agentsim.engines.interface import Duty, Generate, Message, Speak, Transcribe
from agentsim.engines.local import replica
from agentsim.engines.local.wire import Decoder, Piece, Submit, encode
from agentsim.engines.resolved import ResolvedEngine
from agentsim.errors import BadInput, CannotRun
from agentsim.readers.document import Document
from tests.engines.asking import Answer, ask, opened
from tests.engines.contract import AsrContract, TtsContract

pytestmark = pytest.mark.anyio

HUMMER = "tests.engines.toys:Hummer"


@pytest.fixture(scope="module")
async def engine():
    async with opened(HUMMER, Duty(threads=3), replicas=2) as engine:
        yield engine


def hum(engine, text, replica=0):
    return Answer(engine, Speak(0, text), replica)


async def hummed(engine, text):
    return await ask(engine, Speak(0, text))


async def gone(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    with anyio.move_on_after(10):
        while any(map(alive, processes)):
            await anyio.sleep(0.01)
    return not any(map(alive, processes))


def planned(folder, text):
    file = folder / "scenario.yaml"
    file.write_text(text)
    document = Document.read(file)
    return ResolvedEngine("voice", HUMMER, document.data, document.origin).spec()


class TestHummer(TtsContract):
    streams = True


class TestSpeller(AsrContract):
    @pytest.fixture(scope="class")
    @classmethod
    async def engine(cls):
        async with opened("tests.engines.toys:Speller") as engine:
            yield engine

    @pytest.fixture
    def speech(self):
        return [Audio.of(np.array(list(map(ord, line)), np.int16), CALLER_RATE) for line in self.lines]


def test_messages_survive_being_cut_at_every_byte():
    reply = Submit(1, Generate(2, (Message("user", "é\ud800\n"),)))
    samples = np.array([-32768, 0, 32767], np.int16)
    stream = encode(reply) + encode(Submit(3, Transcribe(4, Audio.of(samples, 8000)))) + encode(Piece(5, "x"))
    decoder = Decoder()
    first, second, third = [message for byte in stream for message in decoder.feed(bytes([byte]))]
    assert (first, third) == (reply, Piece(5, "x"))
    assert first.request.messages[0].role == "user"
    assert second.request.audio.samples.tolist() == samples.tolist()


def test_a_message_names_no_class_of_a_library_that_the_other_end_may_lack():
    every_other = np.arange(6, dtype=np.int16)[::2]
    stream = encode(Piece(1, np.str_("x"))) + encode(Piece(2, Audio.of(every_other, 8000)))
    text, sound = Decoder().feed(stream)
    assert (type(text.chunk), sound.chunk.samples.tolist()) == (str, [0, 2, 4])
    assert b"numpy." not in stream


async def test_the_facts_say_what_really_ran(engine):
    facts = engine.facts
    assert (facts.model, facts.device, facts.threads, facts.slots) == ("hummer plain", "cpu", 3, 1)
    assert facts.versions == {"numpy": np.__version__, "model": "v1"}
    assert len(set(engine.pids())) == 2


async def test_workers_share_this_session_and_so_its_share_of_the_cpu(engine):
    assert {os.getsid(pid) for pid in engine.pids()} == {os.getsid(0)}


async def test_the_report_has_the_workers_own_times(engine):
    before = anyio.current_time()
    report = (await hummed(engine, "BURN:0.05")).report
    assert before <= report.started < report.ended <= anyio.current_time()
    assert report.device_seconds >= 0.05


async def test_an_exception_fails_only_its_request(engine):
    failed = await hummed(engine, "one RAISE two")
    assert (len(failed.chunks), failed.report.error) == (1, "ValueError: told to raise")
    assert len((await hummed(engine, "one two")).chunks) == 2
    assert engine.warnings == []


async def test_what_a_library_prints_reaches_neither_the_wire_nor_the_terminal(capfd):
    async with opened(HUMMER) as engine:
        assert len((await hummed(engine, "one PRINT two")).chunks) == 3
    assert capfd.readouterr() == ("", "")


async def test_a_cancelled_step_holds_its_slot_until_it_ends_and_other_replicas_go_on(engine, tmp_path):
    answer = hum(engine, f"one AWAIT:{tmp_path}/go RAISE")
    await answer.began.wait()
    answer.cancel()
    await hum(engine, "two", replica=1).ended.wait()
    assert answer.report is None
    (tmp_path / "go").touch()
    await answer.ended.wait()
    assert (len(answer.chunks), answer.report.error) == (1, None)


async def test_a_worker_ignores_ctrl_c(engine):
    pids = engine.pids()
    os.kill(pids[0], signal.SIGINT)
    assert (await hummed(engine, "one")).report.error is None
    assert engine.pids() == pids


async def test_a_killed_worker_fails_only_its_request_and_comes_back_warm():
    async with opened(HUMMER, Duty(threads=3), threads=2) as engine:
        running = hum(engine, "one HANG")
        await running.began.wait()
        os.kill(engine.pids()[0], signal.SIGKILL)
        await running.ended.wait()
        (withdrawn := hum(engine, "RAISE")).cancel()
        await withdrawn.ended.wait()
        sent, meanwhile = await hummed(engine, "REPORT"), await hummed(engine, "one two")

        assert "SIGKILL" in running.report.error
        assert sent.report.error == "ValueError: threads 2 omp 2 n 2"
        assert withdrawn.report.error is None
        assert len(meanwhile.chunks) == 2
        assert [warning.code for warning in engine.warnings] == ["worker_restarted"]


async def test_a_worker_that_keeps_crashing_is_given_up_with_its_last_words():
    async with opened(HUMMER) as engine:
        for _ in range(replica.MOST_CRASHES):
            error = (await hummed(engine, "CRASH")).report.error
            assert error.endswith("exited with status 7 (its last output: out of breath)")
        assert "3 times in a row" in (await hummed(engine, "one")).report.error
        assert [warning.code for warning in engine.warnings] == ["worker_restarted", "worker_lost"]
        assert engine.pids() == []


async def test_a_worker_that_cannot_reload_fails_requests_with_the_cause(tmp_path):
    fuse = tmp_path / "fuse"
    fuse.touch()
    async with opened(HUMMER, fuse=str(fuse)) as engine:
        fuse.write_text("blown")
        await hummed(engine, "CRASH")
        for _ in range(2):
            assert "the fuse has blown" in (await hummed(engine, "one")).report.error


async def test_a_worker_that_comes_back_on_another_device_is_given_up(tmp_path):
    (fuse := tmp_path / "fuse").touch()
    async with opened(HUMMER, fuse=str(fuse)) as engine:
        fuse.write_text("cuda:0")
        await hummed(engine, "CRASH")
        assert "different devices, cpu and cuda:0" in (await hummed(engine, "one")).report.error
        assert "different devices" in engine.lost()


async def test_cancelling_the_run_ends_a_busy_worker_its_children_and_its_request():
    with anyio.CancelScope() as scope:
        async with opened(HUMMER) as engine:
            stuck = hum(engine, "SPAWN HANG")
            await stuck.began.wait()
            worker = psutil.Process(engine.pids()[0])
            (child,) = worker.children()
            scope.cancel()
            await anyio.sleep_forever()
    assert not worker.is_running()
    assert await gone([child])
    assert "shut down" in stuck.report.error


async def test_cancelling_while_it_loads_leaves_no_process():
    before = psutil.Process().children()
    with anyio.move_on_after(0.1) as scope:
        async with opened(HUMMER, voice="sleepy", replicas=2):
            pass
    assert scope.cancelled_caught
    assert set(psutil.Process().children()) <= set(before)


async def test_an_error_inside_open_comes_out_as_it_is():
    with pytest.raises(KeyError):
        async with opened(HUMMER):
            raise KeyError


@pytest.mark.skipif(not psutil.LINUX, reason="elsewhere a worker dies when it next releases the GIL")
async def test_a_worker_in_mid_step_dies_with_a_parent_that_is_killed():
    script = f"""
import anyio
from agentsim.engines.interface import Speak
from tests.engines.asking import Answer, opened

async def main():
    async with opened({HUMMER!r}) as engine:
        await Answer(engine, Speak(0, "SPAWN HANG")).began.wait()
        print(flush=True)
        await anyio.sleep_forever()

anyio.run(main)
"""
    root = Path(__file__).parents[3]
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, cwd=root) as parent:
        parent.stdout.readline()
        family = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(family) == 2
    assert await gone(family)


async def test_another_interpreter_needs_only_numpy_and_sees_none_of_our_libraries(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    plan = planned(tmp_path, "python: env/bin/python")
    with pytest.raises(CannotRun, match=f"Run: {tmp_path}/env/bin/python -m pip install numpy$"):
        plan.prepare(Duty())

    (libraries,) = tmp_path.glob("env/lib/*/site-packages")
    for part in Path(np.__file__).parents[1].glob("numpy*"):
        (libraries / part.name).symlink_to(part)
    plan.prepare(Duty())
    async with plan.open(Duty()) as engine:
        answer = await hummed(engine, "one IMPORT:pydantic")
    assert len(answer.chunks) == 1
    assert "No module named 'pydantic'" in answer.report.error


def test_a_program_that_is_not_python_is_found_before_any_worker_starts(tmp_path):
    with pytest.raises(CannotRun, match="does not run as Python"):
        planned(tmp_path, "python: 'true'").prepare(Duty())


def test_a_missing_library_is_found_before_any_download():
    plan = ResolvedEngine("voice", "tests.engines.toys:Wanting").spec()
    with pytest.raises(CannotRun, match=r"voice needs no-such-library.*pip install .*no-such-library$"):
        plan.prepare(Duty())


@pytest.mark.parametrize(
    ("text", "kind", "problem"),
    [
        ("device: cuda", CannotRun, "device cuda was asked for, but it got cpu"),
        ("voice: fatal", CannotRun, r"exited with status 1 .*no voice left"),
        ("threads: 1\nvoice: hoarse", BadInput, "scenario.yaml:2: voice: is hoarse"),
    ],
)
async def test_a_failure_to_load_says_why(tmp_path, text, kind, problem):
    with pytest.raises(kind, match=problem):
        async with planned(tmp_path, text).open(Duty()):
            pass


def test_a_path_is_relative_to_the_scenario_and_a_name_is_left_alone(tmp_path):
    (tmp_path / "mine").mkdir()
    assert planned(tmp_path, "voice: mine").settings.voice == str(tmp_path / "mine")
    assert planned(tmp_path, "voice: Qwen/Qwen2.5-0.5B").settings.voice == "Qwen/Qwen2.5-0.5B"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("voice: ./absent", "voice: there is no "),
        ("voice: voices/absent.onnx", "voice: there is no "),
        ("voice: ~nobody-here/voice", "voice: .* home folder"),
        ("device: mps", "device: .* use one of: auto, cpu, cuda"),
        ("python: absent/python", "python: .* not a program"),
        ("replicas: 0", "replicas: 0 is out of range"),
        ("thraeds: 2", "thraeds: unknown key; did you mean threads"),
    ],
)
def test_a_bad_setting_names_its_line(tmp_path, text, problem):
    with pytest.raises(BadInput, match=f"scenario.yaml:1: {problem}"):
        planned(tmp_path, text)
