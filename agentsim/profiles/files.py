"""Finding and reading profiles."""

import json
import os
from pathlib import Path
from tempfile import TemporaryFile

from agentsim.engines.modelled.spec import Hardware, ModelledSpec
from agentsim.engines.stack import check_shared_memory
from agentsim.errors import BadInput
from agentsim.profiles.estimates.cards import all_cards
from agentsim.profiles.estimates.estimator import card_profile
from agentsim.profiles.estimates.names import find_name, nearest_names
from agentsim.profiles.schema import FORMAT, Profile
from agentsim.readers.document import Document, typed
from agentsim.readers.text import read_text
from agentsim.records.files import writing
from agentsim.scenarios.checking import check
from agentsim.scenarios.entry import EngineEntry

_BUNDLED = Path(__file__).parent / "bundled"


def bundled_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLED.glob("*.json"))}


def load_profile(name: str | Path) -> Profile:
    """A file, or else a bundled profile's name, or else a card's. Raises BadInput."""
    path = Path(name)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        bundled = bundled_profiles()
        known = [*bundled, *all_cards()]
        if (found := find_name(str(name), known)) is None:
            nearest = nearest_names(str(name), known)
            raise BadInput(
                f"--profile: {name} is no file and no card; {nearest}. `agentsim cards` lists them"
            )
        if found not in bundled:
            return card_profile(found)
        path = bundled[found]
    document = _read(path)
    _check_format(document)
    profile = check(Profile, document.data, document.origin)
    profile._origin = document.origin
    check_shared_memory(profile.devices, profile.origin)
    for engine in profile.engines:
        ModelledSpec(_modelled_entry(profile, engine), Hardware(profile.devices))
    return profile


def profile_argument(profile: Profile) -> str:
    """What `load_profile` was given for it."""
    place = profile.origin.place
    return (
        profile.name
        if place.label == "built-in" or place.folder == _BUNDLED
        else place.label.rpartition(":")[0]
    )


def check_writable(path: Path) -> None:
    """Before minutes are spent. A profile may be replaced, and any other file may not."""
    if path.exists():
        try:
            load_profile(path.absolute())
        except BadInput:
            if path.is_dir() or path.stat().st_size:
                raise BadInput(f"--out: {path} exists and is not a profile; name a new file") from None
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path.parent).close()


def _modelled_entry(profile: Profile, name: str) -> EngineEntry:
    origin = profile.origin.at("engines", name, "costs")
    return EngineEntry(name, "modelled", profile.engines[name].costs, origin)


def _read(path: Path) -> Document:
    """JSON says best what is wrong with the syntax, and the YAML reader keeps the line numbers."""
    text = read_text(path)
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        where = f"{path}:{error.lineno}" if isinstance(error, json.JSONDecodeError) else path
        cause = getattr(error, "msg", "it is nested too deeply")
        raise BadInput(f"{where}: the profile is damaged ({cause}); restore it, or calibrate anew") from None
    return Document.parse(text, str(path), path.parent, numbered=True)


def _check_format(document: Document) -> None:
    data = document.data if isinstance(document.data, dict) else {}
    written = typed(data.get("format"))
    if isinstance(written, int) and written > FORMAT:
        problem = (
            f"this profile is of the newer format {written}, and this agentsim reads {FORMAT}; upgrade it"
        )
        raise document.origin.at("format").error(problem)
    if written != FORMAT or "verdict" in data:
        raise document.origin.error("is not a profile; `agentsim calibrate` writes one")
