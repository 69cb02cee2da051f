import json
import os
import socket
from types import SimpleNamespace

import pytest

from agentsim.engines import hardware
from agentsim.engines.hardware import cpu_quota, describe_machine, memory_limit_mb, usable_cores, visible
from agentsim.engines.interface import Engine
from agentsim.records.facts import EngineFacts
from agentsim.runtime.sampler import Sampler


def machine(root, cgroup, files):
    contents = {"proc/self/cgroup": cgroup} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root


@pytest.mark.parametrize(
    ("cgroup", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, None),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "400000 100000"}, 0.5),
        ("2:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "2000", "cpu/cpu.cfs_period_us": "1000"}, 2),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
        ("", {}, None),
    ],
)
def test_the_quota_is_the_tightest_of_the_cgroups_above_the_process(tmp_path, cgroup, files, cores):
    assert cpu_quota(machine(tmp_path, cgroup, files)) == cores


def test_a_containers_memory_limit_is_found(tmp_path):
    files = {"memory.max": "max", "app/memory.max": "2000000000"}
    assert memory_limit_mb(machine(tmp_path, "0::/app", files)) == 2000


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_usable_cores_follow_affinity():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(before)})
    try:
        assert 0 < usable_cores() <= 1
    finally:
        os.sched_setaffinity(0, before)


def test_the_machine_is_described_in_json_without_its_name():
    described = json.loads(json.dumps(describe_machine()))
    assert [key for key in described if key != "performance_cores"] == [
        "cpu",
        "cores",
        "memory_mb",
        "os",
        "python",
        "gpus",
    ]
    assert described["memory_mb"] > 100
    assert socket.gethostname() not in described["os"].split()


@pytest.mark.parametrize(
    ("chosen", "indices"),
    [(None, [0, 1, 2]), ("", []), ("2, 0", [2, 0]), ("1,-1,0", [1]), ("GPU-b,0", [2, 0]), ("GPU-a", [])],
)
def test_cards_are_numbered_as_cuda_visible_devices_says(chosen, indices):
    assert visible(["GPU-a1", "GPU-a2", "GPU-b1"], chosen) == indices


def test_threads_are_shared_among_a_macs_performance_cores(monkeypatch):
    monkeypatch.setattr(hardware, "usable_cores", lambda: 12.0)
    monkeypatch.setattr(hardware, "_sysctl", lambda name: {"hw.perflevel0.physicalcpu": "8"}.get(name, ""))
    assert hardware.performance_cores() == describe_machine()["performance_cores"] == 8


class Driver:
    """NVML with a whole card and one in two MIG slices. A handle is its UUID, and the pids are a host's."""

    NVMLError = KeyError
    memory = {"GPU-whole": 24e9, "GPU-divided": 80e9, "MIG-small": 10e9, "MIG-large": 40e9}
    slices = {("GPU-divided", 1): "MIG-small", ("GPU-divided", 2): "MIG-large"}

    def __getattr__(self, name):
        return {
            "Count": lambda: 2,
            "HandleByIndex": list(self.memory).__getitem__,
            "HandleByUUID": lambda uuid: self.memory[uuid] and uuid,
            "UUID": str,
            "Name": str,
            "MemoryInfo": lambda card: SimpleNamespace(total=self.memory[card], used=1e9),
            "MaxMigDeviceCount": {"GPU-whole": 0, "GPU-divided": 7}.__getitem__,
            "MigDeviceHandleByIndex": lambda card, place: self.slices[card, place],
            "UtilizationRates": {}.__getitem__,
            "ComputeRunningProcesses": lambda _: [SimpleNamespace(pid=2**30, usedGpuMemory=1e9)],
        }[name.removeprefix("nvmlDeviceGet")]


@pytest.mark.parametrize(
    ("chosen", "megabytes"), [("0,1", [24_000, 10_000]), ("MIG-large", [40_000]), ("MIG-absent", [])]
)
def test_a_mig_slice_is_a_card_with_its_own_memory(monkeypatch, chosen, megabytes):
    monkeypatch.setattr(hardware, "_nvml", Driver)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
    assert [card.memory_mb for card in hardware.find_cards()] == megabytes


def test_gpu_memory_that_a_container_hides_is_warned_of_once(monkeypatch):
    monkeypatch.setattr(hardware, "_nvml", Driver)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    on_card, on_cpu = engines = [
        Engine(EngineFacts(device, "tts", "piper", device=device, server=True), [], lambda: [os.getpid()])
        for device in ("cuda:0", "cpu")
    ]
    sampler = Sampler(engines)
    assert [sampler.take(at).engines["cuda:0"].gpu_memory_mb for at in (1, 2)] == [None, None]
    assert ([warning.code for warning in on_card.warnings], on_cpu.warnings) == (["gpu_memory_unseen"], [])
