"""What comes back from a real engine is checked here, whether it is ours, a plug-in or a server.

An engine that answers every sentence with a blip would otherwise look the fastest of all, and one whose audio
never ends would hold its turn, and so the run, for ever.
"""

from dataclasses import replace

from agentsim.engines.interface import Cancel, Chunk, EngineReport, Listener, Replica, Request, Speak
from agentsim.secrets import hide, hide_in_error
from agentsim.text_length import longest_speech, shortest_speech


class CheckedReplica:
    def __init__(self, replica: Replica) -> None:
        self._replica, self.end_call = replica, replica.end_call

    def submit(self, request: Request, listener: Listener) -> Cancel:
        return _CheckedAnswer(self._replica, request, listener).cancel


class _CheckedAnswer:
    def __init__(self, replica: Replica, request: Request, listener: Listener) -> None:
        self._listener, self._text = listener, request.text if isinstance(request, Speak) else ""
        self._seconds, self._longest = 0.0, longest_speech(self._text)
        self._cancelled = False
        self._cancel = replica.submit(request, self)

    def cancel(self) -> None:
        self._cancelled = True
        self._cancel()

    def chunk(self, chunk: Chunk) -> None:
        if isinstance(chunk, str):
            self._listener.chunk(_whole_characters(hide(chunk)))
            return
        self._seconds += chunk.seconds
        if self._seconds <= self._longest:
            self._listener.chunk(chunk)
        elif not self._cancelled:
            self.cancel()

    def end(self, report: EngineReport) -> None:
        if error := report.error or self._fault():
            report = replace(report, error=_whole_characters(hide_in_error(error)))
        self._listener.end(report)

    def _fault(self) -> str | None:
        """Words a fault without numbers, so that a result counts all such turns under one cause."""
        if self._seconds > self._longest:
            return "the audio was far too long for its text, or did not end"
        if self._seconds < shortest_speech(self._text) and not self._cancelled:
            return "the audio was far too short for its text" if self._seconds else "it gave no audio"
        return None


def _whole_characters(text: str) -> str:
    """JSON can carry half a surrogate pair, which no file can hold."""
    return text.encode(errors="replace").decode()
