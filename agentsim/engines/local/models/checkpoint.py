"""Reads a model as transformers saves it: JSON files, and safetensors in one file or in shards."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agentsim.engines.local.models.cache import cached
from agentsim.engines.local.models.hub import ModelSource, version_of
from agentsim.errors import CannotRun

WEIGHTS = ("model.safetensors", "model.safetensors.index.json")

Tensor = NDArray[np.float32]


class Checkpoint:
    def __init__(self, source: ModelSource) -> None:
        self.source = source
        self.shards = [source.file(*WEIGHTS)]
        if self.shards[0].suffix == ".json":
            names = read_json(self.shards[0]).get("weight_map") or {"": WEIGHTS[0]}
            self.shards = [source.file(name) for name in sorted(set(names.values()))]
        self.version = version_of(*self.shards)
        self.shard_of: dict[str, Path] = {}  # by tensor, once a conversion begins

    def converted(self, target: str, convert: Callable[["Checkpoint", Path], None]) -> Path:
        """Gives the cached folder that `convert` fills. `target` names the format and its revision."""

        def build(folder: Path) -> None:
            from safetensors import SafetensorError

            try:
                for path in self.shards:
                    with _open(path) as shard:
                        self.shard_of |= dict.fromkeys(shard.keys(), path)
                convert(self, folder)
            except (SafetensorError, KeyError, ValueError, TypeError) as error:
                raise CannotRun(
                    f"cannot convert {self.source.name}, which is damaged or of an unknown layout "
                    f"({type(error).__name__}: {error}). Copy it again, or supply it already converted."
                ) from None

        return cached(f"{Path(self.source.name).name} {target} {self.version} {self._edited()}", build)

    def json(self, name: str) -> dict[str, Any]:
        return read_json(self.source.file(name))

    def optional_json(self, name: str) -> dict[str, Any]:
        return read_json(path) if (path := self.source.optional(name)) else {}

    def tensor(self, name: str) -> Tensor:
        """Opens its file anew each time, so that the pages of tensors that are done with are let go."""
        with _open(self.shard_of[name]) as shard:
            return np.asarray(shard.get_tensor(name), dtype=np.float32)

    def _edited(self) -> list[int]:
        """Says when the files of a user's folder last changed. The hub's never do."""
        files = sorted(self.shards[0].parent.iterdir()) if self.source.is_here else []
        return [path.stat().st_mtime_ns for path in files if path.is_file()]


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise CannotRun(f"cannot read {path}: {error}. Copy it again.") from None
    if not isinstance(content, dict):
        raise CannotRun(f"{path} should hold a JSON object. Copy it again.")
    return content


def _open(path: Path) -> Any:
    import ml_dtypes  # noqa: F401 (teaches numpy bfloat16)
    import safetensors

    opener: Any = safetensors.safe_open
    return opener(path, framework="numpy")
