"""What the LLM is told of a call so far."""

from typing import Literal

from agentsim.engines.interface import Message, opening
from agentsim.scenarios.system_prompt import filled


class History:
    """Keeps all that the caller said and the LLM wrote, heard or not, so overload never shortens it.

    Its messages alternate, and begin with the user's, since Gemma's and Mistral's templates refuse others.
    """

    def __init__(self, system_prompt: str) -> None:
        self._system_prompt = system_prompt
        self._messages: list[Message] = []

    def add(self, role: Literal["user", "assistant"], text: str) -> None:
        if not self._messages and role == "assistant":
            self._messages.append(Message("user", "Hello."))
        elif self._messages and self._messages[-1].role == role:
            text = f"{self._messages.pop().content} {text}".strip()
        self._messages.append(Message(role, text))

    def prompt(self, call: int, turn: int) -> tuple[Message, ...]:
        return (*opening(filled(self._system_prompt, call, turn)), *self._messages)
