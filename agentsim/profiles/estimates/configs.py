"""Reads a model's config.json, from a folder or from the Hugging Face hub. No weights are fetched."""

import json
from typing import Any, TypeVar

from agentsim.engines.local.models.hub import ModelSource
from agentsim.errors import BadInput, CannotRun
from agentsim.readers.document import Document
from agentsim.readers.text import read_text
from agentsim.scenarios.checking import check

T = TypeVar("T")


def is_folder(model: str) -> bool:
    """A folder's own config.json wins over what its name suggests."""
    return model.startswith("/") and ModelSource(model).has_on_disk("config.json")


def read_config(model: str, fix: str) -> dict[str, Any]:
    """Reads the config.json of a hub id or an absolute path. Raises BadInput, which ends with `fix`."""
    source = ModelSource(model)
    if "/" not in model:
        raise BadInput(f"unknown model {model!r}; {fix}")
    try:
        config = json.loads(read_text(source.file("config.json")))
        return dict(config | (config.get("text_config") or {}))  # the language model of one that also sees
    except CannotRun as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise BadInput(f"{source.title} is not in the catalogue, and {cause}; {fix}") from None
    except (ValueError, RecursionError, AttributeError, TypeError):
        raise BadInput(f"config.json of {source.title} is not a mapping in JSON; fetch it again") from None


def check_config(schema: type[T], config: dict[str, Any], model: str) -> T:
    return check(schema, config, Document.scalar("", f"config.json of {ModelSource(model).title}").origin)
