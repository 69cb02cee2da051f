"""Small adapters whose answers can be worked out by hand, and which misbehave when asked to."""

import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from agentsim.audio.clips import Audio
from agentsim.engines.interface import About
from agentsim.engines.local import adapter
from agentsim.engines.local.adapter import AsrAdapter, Files, LlmAdapter, TtsAdapter
from agentsim.errors import BadSetting

RATE = 8000
SAMPLES_PER_CHARACTER = 400


@dataclass(frozen=True, kw_only=True)
class HummerSettings(adapter.Settings):
    paths = ("voice", "fuse")

    voice: str = "plain"
    fuse: str | None = None  # a file; it names the device, and nothing loads once it says "blown"


class Hummer(TtsAdapter):
    """A chunk for each word, whose samples are the word's first character. Some words are orders."""

    Settings = HummerSettings
    about = About(packages={"numpy": "numpy"}, devices=("cpu", "cuda"))

    @classmethod
    def fetch(cls, settings, duty):
        if settings.voice == "distant":
            print("fetching", file=sys.stderr, flush=True)
            time.sleep(600)
        return Files(f"hummer {settings.voice}", version="v1")

    def __init__(self, settings, files, duty):
        print("loading, on stdout")
        if settings.voice == "hoarse":
            raise BadSetting("voice", "is hoarse; use plain")
        if settings.voice == "fatal":
            sys.exit("no voice left")
        if settings.voice == "sleepy":
            time.sleep(600)
        if settings.voice == "fat":
            self._fat = np.ones(50 * 10**6, np.uint8)
        self.device = (settings.fuse and Path(settings.fuse).read_text()) or "cpu"
        if self.device == "blown":
            raise RuntimeError("the fuse has blown")
        self._threads, self._spoken = duty.threads, 0

    def speak(self, text):
        self._spoken += 1
        for word in text.split():
            self._obey(word)
            yield Audio.of(np.full(len(word) * SAMPLES_PER_CHARACTER, ord(word[0]) % 2**15, np.int16), RATE)

    def _obey(self, word):
        match word.partition(":"):
            case "RAISE", _, _:
                raise ValueError("told to\nraise")
            case "REPORT", _, _:
                raise ValueError(
                    f"threads {self._threads} omp {os.environ['OMP_NUM_THREADS']} n {self._spoken}"
                )
            case "IMPORT", _, module:
                __import__(module)
            case "PRINT", _, _:
                os.write(1, b"\x00noise" * 100_000)
                os.write(2, b"noise\n")
            case "CRASH", _, _:
                print("out of breath", file=sys.stderr)
                os._exit(7)
            case "AWAIT", _, file:
                while not Path(file).exists():
                    time.sleep(0.005)
            case "HANG", _, _:
                re.match(r"(a+)+b", "a" * 100)  # for ever, without releasing the GIL
            case "STOP", _, _:
                os.kill(os.getpid(), signal.SIGSTOP)
            case "SPAWN", _, _:
                subprocess.Popen(["sleep", "600"])
            case "BURN", _, seconds:
                until = time.process_time() + float(seconds)
                while time.process_time() < until:
                    pass
            case "DELEGATE", _, seconds:
                burn = f"import time\nwhile time.process_time() < {seconds}: pass\nprint(flush=True); input()"
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
                self._child = subprocess.Popen([sys.executable, "-c", burn], **pipes)
                self._child.stdout.readline()
            case "DISMISS", _, _:
                self._child.communicate()
            case "HOARD", _, megabytes:
                np.ones(int(megabytes) * 10**6, np.uint8)


class Wanting(Hummer):
    about = About(packages={"numpy": "numpy", "no_such_library": "no-such-library"})

    @classmethod
    def fetch(cls, settings, duty):
        raise AssertionError("fetched before its library was looked for")


class Speller(AsrAdapter):
    """Reads each sample as a character."""

    def transcribe(self, audio):
        yield from re.split("( )", "".join(map(chr, audio.samples[audio.samples > 0])))


END, SPACE = 256, 32


class Parrot(LlmAdapter):
    """Its tokens are bytes, with a space put first as SentencePiece does. It repeats the caller in capitals.

    It reads only its caches, so it goes wrong if it is not fed exactly what they lack.
    """

    def __init__(self, settings, files, duty):
        self._caches = [[] for _ in range(settings.sequences_for(duty))]
        self._context = settings.context

    def prompt(self, messages):
        return list("".join(f"<{role[0]}>{content}" for role, content in messages).encode() + b"<a>")

    def tokenize(self, text):
        return [SPACE, *text.encode()]

    def piece(self, token):
        return None if token == END else bytes([token])

    def share(self, tokens):
        self._caches = [list(tokens) for _ in self._caches]

    def step(self, feeds):
        time.sleep(0.002)  # so that a cancel can arrive before the end
        for feed in feeds:
            cache = self._caches[feed.generation.sequence]
            assert feed.position <= len(cache)
            cache[feed.position :] = feed.tokens
            assert cache == feed.generation.held
            assert len(cache) <= self._context
            if b"RAISE" in bytes(feed.tokens):
                cache.clear()
                raise ValueError("told to raise")
        return [self._next(self._caches[feed.generation.sequence]) for feed in feeds if feed.yields]

    def _next(self, cache):
        heard, _, said = bytes(cache).rpartition(b"<u>")[2].partition(b"<a>")
        return heard.upper()[len(said)] if len(said) < len(heard) else END
