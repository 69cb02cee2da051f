"""Plans on a Dask cluster of two hosts. Each is a network namespace, and a veth pair is their only link."""

import json
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from subprocess import DEVNULL, PIPE

import psutil
import pytest

from tests.planning.lockstep import LOCKSTEP
from tests.playing import AGENTSIM, agentsim

pytestmark = pytest.mark.slow

NEAR, FAR = "192.0.2.1", "192.0.2.2"  # the scheduler and the plan are on the near host
SCHEDULER = f"tcp://{NEAR}:8786"
DASK = [sys.executable, "-m", "dask"]
HOLD = ["sh", "-c", "echo; exec cat"]  # keeps a namespace alive, once it has said that there is one
CAPACITY = "capacity", "callcenter", "--profile", "l4,rtx-4090", "--turns", "80", "--json"
CAPACITY += "--set", "slo={silence_p50: 800ms}", "--ceiling", "12"

# A worker with this plug-in stops as it begins its third run, so that it is sure to be holding one. Two
# machines are searched at once, so the plan has had a run back by then.
FREEZES = """
import os, signal
from distributed import WorkerPlugin

class Freezes(WorkerPlugin):
    begun = 0

    def transition(self, key, start, finish, **_):
        self.begun += finish == "executing"
        if self.begun == 3:
            os.kill(os.getpid(), signal.SIGSTOP)

async def dask_setup(worker):
    await worker.plugin_add(Freezes())
"""


class TwoHosts:
    """It needs no privilege, since both hosts are inside a user namespace of its own."""

    def __init__(self, folder, processes):
        self._folder, self._processes, self._enter = folder, processes, {None: []}
        self._add_host(NEAR, None, "--map-root-user")
        far = self._add_host(FAR, NEAR)
        self._ip(NEAR, f"link add name wire type veth peer name wire netns {far}")
        for host in (NEAR, FAR):
            self._ip(host, f"address add {host}/30 dev wire", "link set wire up", "link set lo up")
        self.scheduler = self._start_dask(NEAR, "Scheduler at", "scheduler")

    def start(self, host, *command, **options):
        process = subprocess.Popen([*self._enter[host], *map(str, command)], text=True, **options)
        self._processes.enter_context(process)
        self._processes.callback(process.kill)
        return process

    def start_worker(self, host, *options):
        return self._start_dask(
            host, "Registered to", "worker", SCHEDULER, "--no-nanny", "--nthreads", 1, *options
        )

    def start_plan(self, *arguments):
        return self.start(NEAR, *AGENTSIM, *arguments, "--scheduler", SCHEDULER, stdout=PIPE, stderr=PIPE)

    def _add_host(self, host, beside, *options):
        holder = self.start(beside, "unshare", "--net", *options, *HOLD, stdin=PIPE, stdout=PIPE)
        assert holder.stdout.readline()
        self._enter[host] = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
        return holder.pid

    def _ip(self, host, *commands):
        subprocess.run(
            [*self._enter[host], "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True
        )

    def _start_dask(self, host, ready, *arguments):
        (folder := self._folder / host).mkdir(exist_ok=True)
        log = folder / f"{len([*folder.iterdir()])}.log"
        with log.open("w") as file:
            process = self.start(
                host, *DASK, *arguments, "--host", host, "--no-dashboard", cwd=folder, stderr=file
            )
        wait_until(lambda: ready in log.read_text(), process)
        return process


def wait_until(happened, process):
    """Fails if the process ends first."""
    deadline = time.monotonic() + 60
    while not happened():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def hosts(tmp_path):
    if not all(map(shutil.which, ["ip", "unshare", "nsenter"])):
        pytest.skip("needs iproute2 and util-linux")
    if subprocess.run(["unshare", "--map-root-user", "--net", "true"], stderr=DEVNULL).returncode:
        pytest.skip("this machine allows no network namespaces")
    (tmp_path / "freezes.py").write_text(FREEZES)
    with ExitStack() as processes:
        yield TwoHosts(tmp_path, processes)


def ended(plan):
    printed, said = plan.communicate(timeout=60)
    assert "Traceback" not in said, said
    return plan.returncode, json.loads(printed)


def local(*arguments):
    return json.loads(agentsim(*arguments, "--workers", 1).stdout)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    answer = local(*CAPACITY, "--out", tmp_path_factory.mktemp("undisturbed"))
    assert all(machine["max_calls"] > 1 for machine in answer["machines"])
    return answer


def is_frozen(process):
    return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED


def test_a_worker_that_is_killed_with_a_run_in_hand_changes_no_answer(hosts, tmp_path, undisturbed):
    doomed = hosts.start_worker(NEAR, "--preload", tmp_path / "freezes.py")
    hosts.start_worker(FAR)
    plan = hosts.start_plan(*CAPACITY, "--out", tmp_path / "there")
    wait_until(lambda: is_frozen(doomed), plan)
    doomed.kill()
    assert ended(plan) == (0, undisturbed)

    # Only the far host has a worker now.
    (scenario := tmp_path / "lockstep.yaml").write_text(LOCKSTEP)
    for kind in ("compare", "recommend"):
        asked = kind, scenario, "--turns", 120, "--json", "--out"
        plan = hosts.start_plan(*asked, tmp_path / f"{kind}-there")
        here = local(*asked, tmp_path / f"{kind}-here")
        assert ended(plan) == (0, here)


@pytest.mark.parametrize(
    ("lost", "status", "said"), [(False, 130, "interrupted"), (True, 1, "scheduler stopped")]
)
def test_ctrl_c_or_a_lost_scheduler_leaves_the_finished_runs(hosts, tmp_path, lost, status, said):
    worker = hosts.start_worker(FAR, "--preload", tmp_path / "freezes.py")
    plan = hosts.start_plan(*CAPACITY, "--out", tmp_path / "out")
    wait_until(lambda: is_frozen(worker) and any(tmp_path.glob("out/points/*.json")), plan)
    if lost:
        hosts.scheduler.kill()
    else:
        plan.send_signal(signal.SIGINT)
    exit_status, summary = ended(plan)
    assert exit_status == status
    assert said in summary["warnings"][0]["message"]
    assert summary["points"]


def test_a_capacity_search_that_is_killed_goes_on_from_its_finished_runs(tmp_path, undisturbed):
    asked, kept = (*CAPACITY, "--out", tmp_path / "out"), tmp_path / "out" / "points"
    with subprocess.Popen([*AGENTSIM, *asked, "--workers", "2"], stdout=DEVNULL, stderr=DEVNULL) as plan:
        wait_until(lambda: len([*kept.glob("*.json")]) >= 2, plan)
        workers = psutil.Process(plan.pid).children()
        plan.kill()
    assert (plan.returncode, psutil.wait_procs(workers, timeout=30)[1]) == (-signal.SIGKILL, [])
    finished, again = len([*kept.glob("*.json")]), agentsim(*asked)
    assert f"Reusing {finished} runs; the rest follow." in again.stderr
    assert json.loads(again.stdout) == undisturbed
