"""Keeps what is slow to make and is made once, such as converted models and the callers' speech."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from agentsim.errors import CannotRun


def cache_folder() -> Path:
    from platformdirs.unix import Unix  # not at the top: a worker imports this module, and may lack it

    if chosen := os.environ.get("AGENTSIM_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Unix("agentsim").user_cache_path.absolute()  # ~/.cache on a Mac too, beside the hub's own


def cached(key: str, build: Callable[[Path], None]) -> Path:
    """Gives the folder for `key`, which `build` fills the first time. It is either whole or absent.

    The key must name everything that the contents depend on.
    """
    readable = re.sub(r"[^A-Za-z0-9]+", "-", key).strip("-")[:60]
    folder = cache_folder() / f"{readable}-{sha256(key.encode()).hexdigest()[:12]}"
    if folder.is_dir():
        return folder

    from filelock import FileLock, Timeout

    draft = folder.with_suffix(".draft")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock"))  # the system frees it if its holder is killed
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            print(f"Waiting for another run, which is making {folder}", file=sys.stderr, flush=True)
            held = lock.acquire()
        with held:
            if not folder.is_dir():  # or another process built it while this one waited
                shutil.rmtree(draft, ignore_errors=True)  # left by a process that was killed
                draft.mkdir()
                try:
                    build(draft)
                    draft.rename(folder)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise CannotRun(
            f"cannot fill the cache in {folder.parent}: {error}. "
            "Make room there, or set AGENTSIM_CACHE to another folder."
        ) from None
    return folder
