"""Chooses the Piper voices that callers speak in."""

from agentsim.languages import for_language
from agentsim.readers.document import data_file
from agentsim.scenarios.schema import Scenario


def usual_voices() -> dict[str, list[str]]:
    """Lists the default voices by language tag."""
    return dict(data_file(__file__, "voices.yaml"))


def caller_voices(scenario: Scenario) -> tuple[str, ...]:
    """Chooses the callers' voices, which are none where every line is recorded. Raises BadInput."""
    calls = scenario.calls
    if all(turn.audio for dialogue in calls.dialogues for turn in dialogue.turns):
        return ()
    if voices := calls.voices or for_language(usual_voices(), scenario.language):
        return tuple(voices)
    raise scenario.origin.at("language").error(
        f"callers have no default voice in {scenario.language!r}; use a code such as en or pt-BR, "
        "set calls.voices to Piper voices that can speak it, or give recordings"
    )
