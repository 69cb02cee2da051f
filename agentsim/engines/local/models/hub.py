"""Finds a model's files in the user's own folder, else in AGENTSIM_MODELS, else on the Hugging Face hub.

Files are fetched one by one as they are asked for, and one that is on this disk costs no request.
"""

import errno
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from agentsim.errors import CannotRun

_PATIENCE = 10.0  # seconds, for the hub's first answer
_SAMPLE = 1 << 16  # bytes


@dataclass(frozen=True)
class ModelSource:
    """Stands for a model's folder, here or on the hub."""

    name: str  # an absolute path, or a hub id
    local_name: str | None = None  # its folder inside AGENTSIM_MODELS, if not the hub id
    setting: str = "model"  # the key with which a user would supply it
    within: str = ""  # its folder inside the hub repository
    revision: str | None = None  # a commit; by default the main branch

    @classmethod
    def of_file(cls, path: str, setting: str = "model") -> tuple["ModelSource", str]:
        """Splits a user's file into its folder and its name there."""
        return cls(str(Path(path).absolute().parent), setting=setting), Path(path).name

    @property
    def title(self) -> str:
        """Its name for reports, which are shared, and so should not show a user's folders."""
        return Path(self.name).name if self._is_local else self.name

    @property
    def is_here(self) -> bool:
        """True if it is a folder that the user keeps."""
        return self._folder is not None and self._folder.is_dir()

    def has_on_disk(self, name: str) -> bool:
        return self._on_disk(name) is not None

    def file(self, *names: str) -> Path:
        """Finds or downloads a file by any of its names. One that is on this disk wins. Raises CannotRun."""
        for name in names:
            if found := self._on_disk(name):
                return found
        wanted = " or ".join(names)
        if self._is_local:
            fix = f"Change `{self.setting}` to a folder that holds it."
            raise CannotRun(f"{self.name} has no {wanted}. {fix}")
        for name in names:
            if found := self._download(name, wanted):
                return found
        raise self._cannot_fetch(wanted, "the hub has no such file, or will not serve it")

    def voice(self, name: str, pattern: str) -> Path:
        """Finds the user's own file, or one of this model's by a `pattern` such as voices/{}.pt."""
        if name.endswith(Path(pattern).suffix):
            folder, file = self.of_file(name, "voice")
            return folder.file(file)
        return replace(self, setting="voice").file(pattern.format(name))

    def optional(self, name: str) -> Path | None:
        """Finds a file that a model need not have. A folder on this disk is taken to be complete."""
        if self._folder and self.is_here:
            return path if (path := self._folder / name).is_file() else None
        return self._on_disk(name) or self._download(name, name)

    @property
    def _is_local(self) -> bool:
        return Path(self.name).is_absolute()

    @property
    def _folder(self) -> Path | None:
        return Path(self.name) if self._is_local else local_model_path(self.local_name or self.name)

    def _on_disk(self, name: str) -> Path | None:
        if self._folder and (self._folder / name).is_file():
            return self._folder / name
        known = None if self._is_local else self._remembered(name)
        return Path(known) if isinstance(known, str) else None

    def _remembered(self, name: str) -> object:
        """Gives a cached path, a mark that the hub has no such file, or None if it was never asked."""
        from huggingface_hub import try_to_load_from_cache

        try:
            return try_to_load_from_cache(self.name, self.within + name, revision=self.revision)
        except ValueError:
            raise self._cannot_fetch(name, "it is neither a path that exists nor a hub id") from None

    def _download(self, name: str, wanted: str) -> Path | None:
        """Downloads a file, or gives None where the hub answers that it has no such file."""
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

        if self._is_local or self._remembered(name) is not None:
            return None
        try:
            # A download tries an unreachable hub for half a minute; this asks once. A missing file
            # is left for the download to meet, since that remembers it.
            with suppress(errors.EntryNotFoundError):
                url = hf_hub_url(self.name, self.within + name, revision=self.revision)
                get_hf_file_metadata(url, timeout=_PATIENCE)
            return Path(hf_hub_download(self.name, self.within + name, revision=self.revision))
        except Exception as error:  # the client's HTTP library, and so its errors, vary by version
            if cause := _cause(error):
                raise self._cannot_fetch(wanted, cause) from None
            return None

    def _cannot_fetch(self, wanted: str, cause: str) -> CannotRun:
        place = f"$AGENTSIM_MODELS/{self.local_name or self.name}/{wanted.partition(' or ')[0]}"
        return CannotRun(
            f"cannot fetch {wanted} of {self.name}: {cause}.\n"
            f"Copy the {self.setting}'s files here, then either give their path as `{self.setting}`, "
            f"or set AGENTSIM_MODELS to a folder in which this one is {place}"
        )


def local_model_path(name: str) -> Path | None:
    """Says where `name` would be inside AGENTSIM_MODELS, if that is set."""
    folder = os.environ.get("AGENTSIM_MODELS")
    return Path(folder).expanduser().absolute() / name if folder else None


def megabytes(*files: str | Path) -> float:
    return sum(Path(file).stat().st_size for file in files) / 1e6


def version_of(*weights: Path) -> str:
    """Gives the hub's revision, or for other files a digest of samples, as they may be gigabytes."""
    parts = weights[0].parts
    if "snapshots" in parts[1:-2] and parts[(at := parts.index("snapshots")) - 1].startswith("models--"):
        return parts[at + 1][:12]
    digest = sha256()
    for path in weights:
        size = path.stat().st_size
        digest.update(str(size).encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_SAMPLE, size // 256)):
                file.seek(offset)
                digest.update(file.read(_SAMPLE))
    return digest.hexdigest()[:12]


def _cause(error: Exception) -> str | None:
    """Words a failure anew, as the client may quote a token or a password. None means no such file."""
    from huggingface_hub import errors

    status = getattr(getattr(error, "response", None), "status_code", None)
    match error:
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set and it is not in the cache"
        case errors.GatedRepoError():
            return "it is gated; accept its terms on the hub and set HF_TOKEN"
        case _ if status == 401 or isinstance(error, errors.RepositoryNotFoundError):
            return "there is no such folder here or on the hub, or it needs a valid token in HF_TOKEN"
        case _ if status in (403, 404):
            return None
        case _ if status:
            return f"the hub answered with HTTP {status}"
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG, strerror=str(reason)):
            return f"{reason}; make room in the hub's cache, or set HF_HOME to another folder"
        case OSError(strerror=str(reason)):
            return reason
        case _:
            return f"the hub cannot be reached, or the download was cut short ({type(error).__name__})"
