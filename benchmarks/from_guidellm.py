"""How close a profile fitted to guidellm's sweep of a llama-server comes to runs measured on that server.

    python benchmarks/from_guidellm.py --guidellm /some/env/bin/guidellm --out runs/from-guidellm

It starts the server of scripts/install-llama-server.sh on loopback, with one thread. guidellm brings PyTorch,
so install it in an environment of its own. The ASR, the voice and the endpointing take no time, so the
silence is the LLM's alone. Whatever `--out` already holds is not measured again.
It exits with 1 if the target is missed.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from driving import CACHE

from agentsim.engines.interface import Duty
from agentsim.engines.local.adapters.llama import Llama, LlamaSettings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SLOTS, TARGET = 4, 0.15


@contextmanager
def llama_server() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = {
        "--model": Llama.fetch(LlamaSettings(), Duty()).paths["model"],
        "--alias": f"{MODEL}-Q8_0",
        "--host": "127.0.0.1",
        "--port": port,
        "--parallel": SLOTS,
        "--ctx-size": SLOTS * 1024,
        "--threads": 1,
        "--ubatch-size": 16,  # from 32 tokens on, this build changes to other kernels
    }
    command = [str(part) for part in (CACHE / "llama-server/bin/llama-server", *sum(flags.items(), ()))]
    pools, quiet = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"), subprocess.DEVNULL
    with subprocess.Popen(
        [*command, "--offline"], env=os.environ | pools, stdout=quiet, stderr=quiet
    ) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                    break
                time.sleep(0.2)
            else:
                raise SystemExit(f"llama-server exited; run it to see why: {' '.join(command)}")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def sweep(guidellm: str, url: str, path: Path, requests: int, history: int) -> None:
    options = {
        "--backend": f"kind=openai_http,target={url}",
        "--profile": f"kind=sweep,sweep_size=3,max_concurrency={SLOTS}",
        "--constraint": f"kind=max_requests,count={requests}",
        # About the scenario's mean turn: a history that is cached, the new words, and a reply.
        "--data": f"kind=synthetic_text,prefix_tokens={history},prompt_tokens=24,output_tokens=16",
        "--tokenizer": f"kind=huggingface_auto,model={MODEL}",
        "--output": f"kind=json,path={path}",
    }
    subprocess.run([guidellm, "run", "--disable-console", *sum(options.items(), ())], check=True)


def agentsim(command: str, url: str, *options: object) -> dict:
    brain = {"kind": "openai-llm", "url": f"{url}/v1", "model": MODEL, "slots": SLOTS}
    brain |= {"runtime": "llama.cpp", "quantisation": "q8_0", "device": "cpu"}
    settings = [f"engines.brain={json.dumps(brain)}", "llm=brain", "asr=0ms", "tts=0ms", "baseline=false"]
    settings += ["turn_taking.endpointing=0ms", "warmup=10s", "load.ramp=5s"]
    line = [sys.executable, "-m", "agentsim", command, "callcenter", "--json", *map(str, options)]
    line += [part for setting in settings for part in ("--set", setting)]
    return json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


def main(guidellm: str, out: Path, loads: list[int], seconds: float, requests: int, history: int) -> int:
    out.mkdir(parents=True, exist_ok=True)
    swept, profile, met = out / "guidellm.json", out / "profile.json", True
    with llama_server() as url:
        if not swept.exists():
            sweep(guidellm, url, swept, requests, history)
        agentsim("calibrate", url, "--from", swept, "--out", profile)
        for calls in loads:
            run, folder = ["--concurrency", calls, "--duration", f"{seconds}s"], out / f"measured-{calls}"
            if not folder.exists():
                agentsim("run", url, *run, "--out", folder)
            measured = json.loads((folder / "result.json").read_text())
            predicted = agentsim(
                "run", url, *run, "--profile", profile, "--out", out / "predicted", "--overwrite"
            )
            truth, guess = measured["silence_ms"]["p50"], predicted["silence_ms"]["p50"]
            fast, slow = (predicted["ends"][end]["silence_ms"]["p50"] for end in ("fast", "slow"))
            met &= abs(error := guess / truth - 1) <= TARGET
            print(
                f"{calls} calls, {measured['turns']['scored']} turns: p50 measured {truth:.0f} ms, predicted "
                f"{guess:.0f} ms ({fast:.0f} to {slow:.0f}), error {error:+.1%} (target {TARGET:.0%})"
            )
    return 0 if met else 1


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--guidellm", default="guidellm", help="the program")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--loads", type=int, nargs="*", default=[2, 4], help="calls at once")
    parser.add_argument("--seconds", type=float, default=80, help="of scored turns, for each load")
    parser.add_argument("--requests", type=int, default=8, help="in each of guidellm's three stages")
    parser.add_argument("--history", type=int, default=80, help="tokens that the sweep's prompts share")
    raise SystemExit(main(**vars(parser.parse_args())))
