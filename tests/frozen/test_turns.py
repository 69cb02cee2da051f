"""Seeded predictions keep their exact turns, so that no speed-up or redesign moves a figure unnoticed.

After a change that is meant to move them, `python -m tests.frozen.test_turns` stores the new ones.
"""

import json
import tempfile
from pathlib import Path

import pytest

import agentsim
from tests.playing import read_turns

HERE = Path(__file__).parent
SHOP = HERE / "shop.yaml"
TOOL = {"share": "40%", "delay": {"median": "400ms", "p95": "900ms"}, "filler": "Let me look."}
STREAMING = {"engines.ear.streaming": "160ms", "engines.ear.slots": 8, "engines.ear.batch": {"8": 2}}
CHUNKS = {"engines.voice.chunk": "300ms", "engines.voice.slots": 4, "engines.voice.batch": {"4": 1.5}}
ROUTING = {"engine": "voice", "overflow": {"engine": "plain"}, "cache": {"phrases": ["One moment."]}}

# Each has a scenario, its changes and a profile.
PREDICTIONS = {
    "plain": (SHOP, {}, None),
    "barge-in": (SHOP, {"turn_taking.barge_in.share": "40%", "turn_taking.greeting": "Hello, {name}."}, None),
    "tools": (SHOP, {"turn_taking.tool_calls": TOOL, "turn_taking.first_clause": 10}, None),
    "preset": (SHOP, {"turn_taking.preset": "livekit", "turn_taking.network": "40ms"}, None),
    "streaming": (SHOP, STREAMING | CHUNKS | {"turn_taking.prebuffer": "500ms"}, None),
    "time-outs": (SHOP, {"concurrency": 40, "turn_taking.timeout": "4s"}, None),
    "arrivals": (SHOP, {"load": {"arrival_rate": "20/min", "lines": 8}}, None),
    "routing": (SHOP, {"concurrency": 16, "tts": ROUTING}, None),
    "deadline": (SHOP, {"concurrency": 16, "tts.order": "deadline", "devices.gpu.sharing": "serial"}, None),
    "small-cache": (SHOP, {"engines.brain.kv_tokens": 400, "engines.brain.step_tokens": 32}, None),
    "calibrated": ("callcenter", {"concurrency": 4, "turns": 60}, HERE.parent / "formats/1/profile.json"),
    "published": ("callcenter", {"concurrency": 20, "turns": 60, "tts": "kokoro"}, "m5-max"),
    "estimated": ("clinic", {"concurrency": 10, "turns": 60}, "l40s"),
}
OF_A_TURN = ["call", "turn", "scored", "outcome", "reply"]
OF_A_TURN += ["due_ms", "silence_ms", "ended_ms", "underruns_ms", "discarded_ms"]
OF_A_REQUEST = ["engine", "prompt_tokens"]
OF_A_REQUEST += ["queued_ms", "started_ms", "first_chunk_ms", "ended_ms", "device_ms"]


def played(name):
    """Returns a line of JSON for each turn, with the times of its requests."""
    scenario, changes, profile = PREDICTIONS[name]
    with tempfile.TemporaryDirectory() as folder:
        agentsim.run(scenario, changes, profile=profile, out=folder)
        rows = [
            [*(turn[key] for key in OF_A_TURN), *([job[key] for key in OF_A_REQUEST] for job in turn["jobs"])]
            for turn in read_turns(Path(folder))
        ]
    return [json.dumps(row, separators=",:") for row in rows]


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_seeded_prediction_has_the_turns_that_it_had(name):
    assert played(name) == (HERE / "turns" / f"{name}.jsonl").read_text().splitlines()


if __name__ == "__main__":
    for name in PREDICTIONS:
        (HERE / "turns" / f"{name}.jsonl").write_text("\n".join(played(name)) + "\n")
