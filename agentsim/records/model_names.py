"""What to call an engine for a reader, to whom a scenario's key such as `brain` means nothing."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from agentsim.records.facts import EngineFacts

# A model is described as "org/name-Instruct q8_0 on llama.cpp" or "Piper (20M parameters) on CoreML".
_AFTER_THE_NAME = re.compile(r" \(.*|( (?:[a-z]+\d\w*|awq|gptq))? on .*")
_AROUND_THE_NAME = re.compile(r"^.*/|-instruct\b.*|\.(gguf|onnx)$", re.IGNORECASE)


def model_names(models: Mapping[str, str | None]) -> dict[str, str]:
    """Shortens each engine's model to its name. An engine keeps its key if it has none, or shares one."""
    names = {
        key: _AROUND_THE_NAME.sub("", _AFTER_THE_NAME.sub("", model or "")) for key, model in models.items()
    }
    users = Counter(names.values())
    return {key: name if name and users[name] == 1 else key for key, name in names.items()}


def names_in_sentences(engines: Iterable[EngineFacts]) -> dict[str, str]:
    """Keeps a key such as `whisper`, which names its model more briefly, and that of a built-in kind."""
    by_key = {engine.name: engine for engine in engines}
    names = model_names({key: engine.model for key, engine in by_key.items()})
    return {
        key: key if key.lower() in f"{name} {by_key[key].kind}".lower() else name
        for key, name in names.items()
    }
