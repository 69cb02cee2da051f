"""Wraps the objects of llama.cpp's C interface. Only a worker imports them, and they last until it exits."""

import ctypes
import re
import sys
import zlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import llama_cpp
from llama_cpp._ggml import libggml
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

from agentsim.engines.batching import Feed
from agentsim.engines.interface import Duty, Message
from agentsim.engines.local.adapter import LlmSettings, choose_device
from agentsim.errors import CannotRun

_GPU_TYPES = (1, 2)  # ggml's numbers for a card and for an integrated GPU

_errors: list[str] = []
_FLASH = {
    "auto": llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO,
    True: llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED,
    False: llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED,
}


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _keep_errors(level: int, text: bytes, _: object) -> None:
    if level == 4:  # GGML_LOG_LEVEL_ERROR
        _errors.append(text.decode(errors="replace").strip())


def complaint() -> str:
    """Says why llama.cpp's last call failed, which it tells only its log."""
    said = "; ".join(_errors[:2]) or "it gave no reason"
    _errors.clear()
    return said


class LlamaModel:
    def __init__(self, path: Path, device: str, gpu_layers: int | None) -> None:
        llama_cpp.llama_log_set(_keep_errors, ctypes.c_void_p())
        llama_cpp.llama_backend_init()

        gpus = _gpus()
        flag = "-DGGML_METAL=on" if sys.platform == "darwin" else "-DGGML_CUDA=on"
        fix = f"rebuild it: CMAKE_ARGS={flag} pip install --force-reinstall --no-cache-dir llama-cpp-python"
        self.device = choose_device("cpu" if gpu_layers == 0 else device, gpus, "llama.cpp", fix)
        if gpu_layers and self.device == "cpu":
            raise CannotRun(f"gpu_layers was asked for, but llama.cpp finds no GPU. Remove it, or {fix}")
        # Even with no layers on it, llama.cpp would send prompts to a GPU that it is allowed to see.
        allowed = (ctypes.c_void_p * 2)(gpus.get(self.device), None)
        params = llama_cpp.llama_model_default_params()
        params.devices = ctypes.addressof(allowed)
        if self.device == "cpu" or gpu_layers is not None:
            params.n_gpu_layers = gpu_layers or 0

        self.handle: Any = llama_cpp.llama_model_load_from_file(bytes(path), params)
        if not self.handle:
            raise CannotRun(f"llama.cpp cannot load {path} on {self.device}: {complaint()}")
        if llama_cpp.llama_model_is_recurrent(self.handle) or llama_cpp.llama_model_is_hybrid(self.handle):
            raise CannotRun(
                f"{path.name} has recurrent layers, whose state cannot be wound back to an earlier token. "
                "Serve it with llama-server, and use kind openai-llm."
            )
        self.vocab: Any = llama_cpp.llama_model_get_vocab(self.handle)


def _gpus() -> dict[str, int]:
    """Gives ggml's handle for each GPU, under our name for it. The Python bindings lack these calls."""

    def call(name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(libggml, f"ggml_backend_dev_{name}")
        function.restype = result
        return function(*arguments)

    gpus = {}
    for index in range(call("count", ctypes.c_size_t)):
        handle = call("get", ctypes.c_void_p, ctypes.c_size_t(index))
        if call("type", ctypes.c_int, ctypes.c_void_p(handle)) in _GPU_TYPES:
            name = call("name", ctypes.c_char_p, ctypes.c_void_p(handle)).decode().lower()
            gpus["mps" if name.startswith(("metal", "mtl")) else re.sub(r"(\d+)$", r":\1", name)] = handle
    return gpus


class Vocabulary:
    """Turns text into tokens and back, through the chat template."""

    def __init__(self, model: LlamaModel, template_arguments: Mapping[str, Any]) -> None:
        self._vocab = vocab = model.vocab
        self._buffer = ctypes.create_string_buffer(1024)
        template = llama_cpp.llama_model_chat_template(model.handle, None)
        if not template:
            raise CannotRun("its model has no chat template, and cannot hold a call. Use an instruct one.")
        bos, eos = llama_cpp.llama_vocab_bos(vocab), llama_cpp.llama_vocab_eos(vocab)
        self._start = [bos] if llama_cpp.llama_vocab_get_add_bos(vocab) else []
        self._format = Jinja2ChatFormatter(template.decode(), self._text(eos), self._text(bos))
        # A model that thinks aloud would have its thoughts spoken to the caller.
        self._arguments = {"enable_thinking": False, **template_arguments}

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        written: Any = [message._asdict() for message in messages]
        text = self._format(messages=written, **self._arguments).prompt
        # Some templates, such as DeepSeek-R1's, open a thought whatever they are told.
        if text.rstrip().endswith("<think>") and not self._arguments["enable_thinking"]:
            text += "\n</think>\n\n"
        tokens = self.tokenize(text, special=True)
        return tokens if tokens[: len(self._start)] == self._start else self._start + tokens

    def tokenize(self, text: str, special: bool = False) -> list[int]:
        data = text.encode()
        room = (llama_cpp.llama_token * (len(data) + 8))()
        count = llama_cpp.llama_tokenize(self._vocab, data, len(data), room, len(room), False, special)
        if count < 0:  # the room that it needs
            room = (llama_cpp.llama_token * -count)()
            count = llama_cpp.llama_tokenize(self._vocab, data, len(data), room, len(room), False, special)
        return list(room[:count])

    def piece(self, token: int) -> bytes | None:
        if llama_cpp.llama_vocab_is_eog(self._vocab, token):
            return None
        size = llama_cpp.llama_token_to_piece(self._vocab, token, self._buffer, len(self._buffer), 0, False)
        return ctypes.string_at(self._buffer, size)

    def _text(self, token: int) -> str:
        text: bytes = llama_cpp.llama_vocab_get_text(self._vocab, token) if token >= 0 else b""
        return text.decode(errors="replace")


class Samplers:
    """A reply has a random stream of its own, so its draws do not depend on who shares its batches."""

    def __init__(self, model: LlamaModel, options: Mapping[str, Any]) -> None:
        self._options = options
        self._vocabulary_size = llama_cpp.llama_vocab_n_tokens(model.vocab)
        self._chains: dict[int, Any] = {}  # by sequence

    def sample(self, feed: Feed[int], context: Any, row: int) -> int:
        generation = feed.generation
        if feed.is_prompt:
            if generation.sequence in self._chains:
                llama_cpp.llama_sampler_free(self._chains[generation.sequence])
            seed = zlib.crc32(repr((self._options["seed"], generation.call, generation.held)).encode())
            self._chains[generation.sequence] = self._chain(seed >> 1)  # all ones would mean "any seed"
        return int(llama_cpp.llama_sampler_sample(self._chains[generation.sequence], context, row))

    def _chain(self, seed: int) -> Any:
        option = self._options
        chain = llama_cpp.llama_sampler_chain_init(llama_cpp.llama_sampler_chain_default_params())
        for link in (
            llama_cpp.llama_sampler_init_penalties(
                self._vocabulary_size,
                option["repeat_last_n"],
                option["repeat_penalty"],
                option["frequency_penalty"],
                option["presence_penalty"],
            ),
            llama_cpp.llama_sampler_init_top_k(option["top_k"]),
            llama_cpp.llama_sampler_init_top_p(option["top_p"], 1),
            llama_cpp.llama_sampler_init_min_p(option["min_p"], 1),
            llama_cpp.llama_sampler_init_temp(option["temperature"]),
            llama_cpp.llama_sampler_init_dist(seed),
        ):
            llama_cpp.llama_sampler_chain_add(chain, link)
        return chain


class LlamaContext:
    """Keeps every sequence's KV cache, and decodes each batch."""

    def __init__(
        self, model: LlamaModel, settings: LlmSettings, duty: Duty, cells: int, options: Mapping[str, Any]
    ) -> None:
        """`cells` is the room for one sequence, in tokens."""
        params = llama_cpp.llama_context_default_params()
        params.n_seq_max = sequences = settings.sequences_for(duty)
        params.n_ctx = sequences * cells
        params.swa_full = True  # so that an interrupted reply can be wound back past a sliding window
        params.n_batch = settings.step_tokens
        params.n_threads = params.n_threads_batch = duty.threads
        # StreamLayout's moves would cross a GPU's bus, and drop what is behind a sliding window.
        params.kv_unified = (
            model.device != "cpu" or 0 < llama_cpp.llama_model_n_swa(model.handle) < settings.context
        )
        for key, value in options.items():
            if key == "flash_attn":
                params.flash_attn_type = _FLASH[value]
            elif key in ("type_k", "type_v"):
                setattr(params, key, getattr(llama_cpp, f"GGML_TYPE_{value.upper()}"))
            else:
                setattr(params, key, value)

        self.handle: Any = llama_cpp.llama_init_from_model(model.handle, params)
        if not self.handle:
            raise CannotRun(
                f"llama.cpp cannot make {sequences} sequences of {settings.context} tokens: {complaint()}. "
                "If memory is short, lower `context` or `sequences`."
            )
        self._unified = params.kv_unified
        self._layout = StreamLayout(sequences)
        self._step_tokens = settings.step_tokens
        self._memory: Any = llama_cpp.llama_get_memory(self.handle)
        self._batch = llama_cpp.llama_batch_init(settings.step_tokens, 0, 1)

    def share(self, tokens: list[int]) -> None:
        llama_cpp.llama_memory_clear(self._memory, False)
        if not tokens:
            return
        for start in range(0, len(tokens), self._step_tokens):
            self._add(0, tokens[start : start + self._step_tokens], start, yields=True)
            self._run()
        # Between streams, seq_cp only queues the copy for the next decode, which is too late for a swap.
        state = None if self._unified else self._read(0)
        for stream in range(1, len(self._layout.stream_of)):
            if state is None:
                llama_cpp.llama_memory_seq_cp(self._memory, 0, stream, -1, -1)
            else:
                self._write(stream, state)

    def decode(self, feeds: Sequence[Feed[int]]) -> list[int]:
        """Decodes a step, and gives the row of logits of each feed that yields."""
        by_sequence = {feed.generation.sequence: feed for feed in feeds}
        stream_of = self._layout.stream_of
        for sequence, feed in by_sequence.items():
            if feed.is_prompt:  # only then can any be stale, and looking scans the cache
                llama_cpp.llama_memory_seq_rm(self._memory, stream_of[sequence], feed.position, -1)
        if not self._unified:
            for a, b in self._layout.gather(by_sequence):
                state_a, state_b = self._read(a), self._read(b)
                self._write(a, state_b)
                self._write(b, state_a)

        rows = {}
        for sequence in sorted(by_sequence, key=stream_of.__getitem__):
            feed = by_sequence[sequence]
            rows[sequence] = self._add(stream_of[sequence], feed.tokens, feed.position, feed.yields)
        self._run()
        return [rows[sequence] for sequence, feed in by_sequence.items() if feed.yields]

    def _read(self, stream: int) -> "ctypes.Array[ctypes.c_uint8]":
        size: int = llama_cpp.llama_state_seq_get_size(self.handle, stream)
        state = (ctypes.c_uint8 * size)()
        llama_cpp.llama_state_seq_get_data(self.handle, state, size, stream)
        return state

    def _write(self, stream: int, state: "ctypes.Array[ctypes.c_uint8]") -> None:
        llama_cpp.llama_memory_seq_rm(self._memory, stream, -1, -1)  # an empty state would not clear it
        if not llama_cpp.llama_state_seq_set_data(self.handle, state, len(state), stream):
            raise RuntimeError(f"llama.cpp could not move a sequence: {complaint()}")

    def _add(self, stream: int, tokens: Sequence[int], position: int, yields: bool) -> int:
        batch = self._batch
        for offset, token in enumerate(tokens):
            row = batch.n_tokens
            batch.token[row], batch.pos[row] = token, position + offset
            batch.n_seq_id[row], batch.seq_id[row][0] = 1, stream
            batch.logits[row] = yields and offset == len(tokens) - 1
            batch.n_tokens += 1
        return int(batch.n_tokens) - 1

    def _run(self) -> None:
        status = llama_cpp.llama_decode(self.handle, self._batch)
        self._batch.n_tokens = 0
        if status:
            raise RuntimeError(f"llama_decode failed with status {status}: {complaint()}")
        llama_cpp.llama_synchronize(self.handle)  # or a GPU's time would be billed to the next step


class StreamLayout:
    """Keeps the sequences of a step side by side in the KV cache.

    llama.cpp has two layouts. With one cache for all, each token's attention scans every call's cells, so a
    step slows down as idle calls pile up. With a stream for each sequence it does not, but only neighbouring
    streams are decoded together: four scattered calls take four passes over the weights. Moving a sequence to
    another stream costs a fraction of one pass, and is needed only when a reply begins or ends.
    """

    def __init__(self, sequences: int) -> None:
        self.stream_of = list(range(sequences))

    def gather(self, sequences: Collection[int]) -> list[tuple[int, int]]:
        """Puts these side by side in the fewest moves, and gives the pairs of streams that must swap."""
        taken = {self.stream_of[sequence] for sequence in sequences}
        size = len(taken)
        if not taken or max(taken) - min(taken) < size:
            return []
        rows = (set(range(start, start + size)) for start in range(min(taken), max(taken) - size + 2))
        row = max(rows, key=lambda row: len(row & taken))
        swaps = list(zip(sorted(taken - row), sorted(row - taken), strict=True))
        for a, b in swaps:
            first, second = self.stream_of.index(a), self.stream_of.index(b)
            self.stream_of[first], self.stream_of[second] = b, a
        return swaps
