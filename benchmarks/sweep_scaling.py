"""A predicted sweep on 2 workers, against two independent processes that each take half of its points.

Both are timed as whole commands, so the sweep pays for checking its points, starting its workers and
collecting their results. It also checks that 2 workers give the very results that one gives.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console

from agentsim.reports.blocks import Table
from agentsim.reports.terminal import render_blocks

TARGET = 0.9


def sweep(seeds: range, workers: int, duration: str, out: Path) -> list[str]:
    return [
        *(sys.executable, "-m", "agentsim", "sweep", "callcenter", "--profile", "m5-max"),
        *("--concurrency", "20", "--duration", duration, "--vary", f"seed={','.join(map(str, seeds))}"),
        *("--workers", str(workers), "--out", str(out)),
    ]


def seconds_for(*commands: list[str]) -> float:
    """All at once."""
    began = time.perf_counter()
    running = [subprocess.Popen(one, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) for one in commands]
    complaints = [process.communicate()[1] for process in running]
    if any(process.returncode for process in running):
        raise SystemExit(b"".join(complaints).decode())
    return time.perf_counter() - began


def points(*folders: Path) -> list[dict[str, object]]:
    return [point for one in folders for point in json.loads((one / "sweep.json").read_text())["points"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=24, help="an even number")
    parser.add_argument("--duration", default="15min", help="predicted, of 20 calls, for each point")
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    seeds = range(options.points)
    halves = seeds[: options.points // 2], seeds[options.points // 2 :]

    rows, ratios, identical = [], [], True
    for number in range(options.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            whole, *parts = (Path(scratch, name) for name in ("whole", "first", "second"))
            sides = {
                "workers": [sweep(seeds, 2, options.duration, whole)],
                "apart": [
                    sweep(half, 1, options.duration, out) for half, out in zip(halves, parts, strict=True)
                ],
            }
            # The order alternates, since machines drift.
            took = {side: seconds_for(*sides[side]) for side in sorted(sides, reverse=bool(number % 2))}
            identical &= points(whole) == points(*parts)
        ratios.append(took["apart"] / took["workers"])
        rows.append(
            [str(number + 1), f"{took['apart']:.1f} s", f"{took['workers']:.1f} s", f"{ratios[-1]:.2f}"]
        )

    ratio = statistics.median(ratios)
    Console().print(render_blocks([Table(["round", "two processes", "2 workers", "speed ratio"], rows)]))
    print(f"\nSpeed ratio {ratio:.2f}, target {TARGET}: {'met' if ratio >= TARGET else 'MISSED'}")
    print(f"Results {'are identical to' if identical else 'DIFFER from'} one worker's.")
    sys.exit(0 if identical and ratio >= TARGET else 1)


if __name__ == "__main__":
    main()
