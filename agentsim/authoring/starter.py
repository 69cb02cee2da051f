"""Writes a first scenario, with engines and a load that suit the machine, and a Makefile that plays it."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined, Template

from agentsim.engines.kinds import KindListing
from agentsim.errors import BadInput, CannotRun
from agentsim.records.summaries import MachineSummary
from agentsim.reports.provenance import machine_in_words

SCHEMA_FILE = Path(__file__).with_name("scenario.schema.json")

_LLM_NEEDS_MB = 1_500  # for it and the other two engines, with room to convert its weights
_MOST_CALLS = 16


def starter_scenario(machine: MachineSummary, listings: Sequence[KindListing]) -> str:
    """Writes a scenario that suits the machine. A stage that cannot run there becomes a delay."""
    engines = {listing.kind: listing for listing in listings}
    cores, roomy = max(1, int(machine["cores"])), machine["memory_mb"] >= 4_000
    voice = next((kind for kind in ("piper", "kokoro") if engines[kind].available), None)
    on_card = "cuda" in engines["faster-whisper"].devices
    replicas = 2 if cores >= 8 and roomy else 1
    return _template("starter.yaml").render(
        schema=SCHEMA_FILE.as_uri(),
        machine=machine_in_words(machine),
        has_gpu=bool(machine["gpus"]),
        engines=engines,
        calls=min(cores, _MOST_CALLS),
        # Piper speaks the callers' lines, and a real ASR has nothing to hear without them.
        asr=engines["faster-whisper"].available and engines["piper"].available,
        llm=engines["llama-cpp"].available and machine["memory_mb"] >= _LLM_NEEDS_MB,
        voice=voice,
        whisper="small" if on_card and roomy else "base" if replicas > 1 else "tiny",
        replicas=replicas,
        threads=max(1, cores // (1 + 2 * replicas)),
        other_voices=[
            name
            for listing in listings
            if listing.available and listing.stage == "tts" and listing.kind != voice
            for name in listing.names
        ],
    )


def starter_makefile(scenario: Path) -> str:
    """Writes a Makefile for the scenario's folder, with its name escaped for make and then a shell."""
    if not scenario.name.isprintable():
        raise BadInput("make cannot hold a file name with a control character; name another file")
    return _template("Makefile").render(
        scenario=as_argument(Path(scenario.name)).replace("$", "$$").replace("#", r"\#")
    )


def as_argument(file: Path) -> str:
    return shlex.quote(f"./{file}" if str(file).startswith("-") else str(file))


def write_new(path: Path, text: str, fix: str = "name a new file, like: agentsim init other.yaml") -> None:
    """Writes a file, but never over anything that is there. Raises BadInput and CannotRun."""
    if path.is_symlink() or path.exists():
        raise BadInput(f"{path} exists, and is left as it is; {fix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise CannotRun(f"cannot write {path}: {error.strerror}; name another file") from None


def _template(name: str) -> Template:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    return environment.from_string(Path(__file__).with_name(f"{name}.jinja").read_text(encoding="utf-8"))
