"""Finds and reads profiles."""

import json
import os
from pathlib import Path
from tempfile import TemporaryFile

from agentsim.engines.modelled.spec import Hardware
from agentsim.engines.resolved import ResolvedEngine
from agentsim.engines.stack import check_shared_memory
from agentsim.errors import BadInput
from agentsim.profiles.estimates.cards import all_cards
from agentsim.profiles.estimates.catalogues import find_name, nearest_names
from agentsim.profiles.estimates.estimator import card_profile
from agentsim.profiles.schema import FORMAT, Profile
from agentsim.readers.document import Document, typed
from agentsim.readers.text import read_text
from agentsim.records.facts import MODELLED
from agentsim.records.files import writing
from agentsim.scenarios.checking import check

_BUNDLED = Path(__file__).parent / "bundled"


def bundled_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.json"))}


def load_profile(name: str | Path) -> Profile:
    """Loads a file, or else a bundled profile by its name, or else a card's. Raises BadInput."""
    path = Path(name)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        bundled = bundled_profiles()
        known = [*bundled, *all_cards()]
        if (found := find_name(str(name), known)) is None:
            fix = f"{nearest_names(str(name), known)}. `agentsim cards` lists them"
            raise BadInput(f"--profile: {name} is no file and no card; {fix}")
        if found not in bundled:
            return card_profile(found)
        path = bundled[found]
    document = _read(path)
    profile = check(Profile, document.data, document.origin)
    profile._origin = document.origin
    check_shared_memory(profile.devices, profile.origin)
    for key, engine in profile.engines.items():
        origin = profile.origin.at("engines", key, "costs")
        ResolvedEngine(key, MODELLED, engine.costs, origin).spec(Hardware(profile.devices))
    return profile


def profile_argument(profile: Profile) -> str:
    """Gives the name or path that `load_profile` was given for a profile."""
    place = profile.origin.place
    ours = place.label == "built-in" or place.folder == _BUNDLED
    return profile.name if ours else place.label.rpartition(":")[0]


def check_writable(path: Path) -> None:
    """Checks `--out` before minutes are spent. A profile may be replaced, and any other file may not."""
    if path.exists():
        try:
            load_profile(path.absolute())
        except BadInput:
            if path.is_dir() or path.stat().st_size:
                raise BadInput(f"--out: {path} exists and is not a profile; name a new file") from None
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()


def _read(path: Path) -> Document:
    """JSON says best what is wrong with the syntax, and the YAML reader keeps the line numbers."""
    text = read_text(path)
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        where = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else path
        cause = getattr(error, "msg", "it is nested too deeply")
        raise BadInput(f"{where}: the profile is damaged ({cause}); restore it, or calibrate anew") from None
    document = Document.of_file(text, path)
    data = document.data if isinstance(document.data, dict) else {}
    written = typed(data.get("format"))
    if isinstance(written, int) and written > FORMAT:
        problem = f"this profile is of the newer format {written}, and this agentsim reads {FORMAT}"
        raise document.origin.at("format").error(f"{problem}; upgrade it")
    if written != FORMAT or "verdict" in data:
        raise document.origin.error("is not a profile; `agentsim calibrate` writes one")
    return document
