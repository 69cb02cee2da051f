"""A roofline gives a model's cost on a card, from the time to read its memory and the time to multiply.

An LLM's step reads the weights once, whatever its size. Each sequence in it adds its multiplications and the
reading of its KV cache, and each prompt token its multiplications. A speech model also pays for each layer
that its host launches.
"""

from typing import Any

from agentsim.profiles.estimates.deployments import Deployment
from agentsim.profiles.estimates.llm_shapes import LlmShape
from agentsim.profiles.estimates.quantisation import CACHE_BITS, QUANTISATIONS
from agentsim.profiles.estimates.runtimes import RUNTIMES, Coefficients, fitted_as, server_defaults
from agentsim.profiles.estimates.speech_models import Ops, SpeechModel
from agentsim.scenarios.units import format_duration

TOKEN_CHARS, MESSAGE_TOKENS = 8, 5  # ChatML and Llama 3 both put five tokens round a message

_USUAL_CONTEXT = 4096
_BATCHES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)
_NARROW_SPEED = 1.6  # of multiplying in 8 bits, where the sheet says 2: attention and the norms stay in 16
_BLOCK_SCALING = 0.4  # FP32 operations for each multiplication, as llama.cpp scales every block of weights
_EXPERT_PADDING = 1.0  # an expert gets few of a prompt's tokens, so as much again of its tiles is empty
_EXPERT_KERNELS = 1.5  # a layer that routes to experts runs this many times a plain one's kernels
_SKEW = 0.85  # tokens favour the same experts, so n of them reach as many as n**0.85 would at random
_STATE_BYTES = 4  # servers keep a recurrent state in FP32
_TURN_TOKENS = 64  # about the new part of a turn's prompt
_NVLINK_EXCHANGE, _PCIE_EXCHANGE = 12e-6, 35e-6  # seconds for cards to add up their parts, however small

# A sentence lasts this long, and then a second for so many characters, as Kokoro's and Piper's were timed.
# Voices with a language model were not timed, and are taken at the pace of ordinary speech.
_TIMED_PACE, _ORDINARY_PACE = (0.3, 19), (0.0, 15)
_DIGIT_CHARS = 4  # a digit is spoken as a word
_TRIMMED = 0.05  # seconds of quiet that Kokoro-FastAPI leaves before the speech
_USUAL_AUDIO = 4.0  # seconds, by which a batch's shared work is weighed
_LARGEST_BATCH = 4096
# While a process launches small kernels it holds its slice of the card for most of the time, and fills little
# of it. So replicas of a voice added 3 to 28% when time-sliced, and 62 to 116% under MPS.
_HOLDS_CARD, _SMALL_KERNELS = 0.65, 0.25


class LlmCostModel:
    """Costs one replica of an LLM, with sizes in MB. The runtime's defaults fill in the rest."""

    def __init__(self, deployed: Deployment, call_tokens: int, shared_tokens: int) -> None:
        shape = deployed.model
        assert isinstance(shape, LlmShape)
        self._shape, self._card, self._written = shape, deployed.processor, deployed.settings
        self._packing = QUANTISATIONS[deployed.quantisation]
        self._ggml = ggml = fitted_as(deployed.runtime) == "llama.cpp"
        self.cards: int = self._written.get("tensor_parallel") or 1
        self._working = 1 if ggml else self.cards  # llama.cpp's cards each have some layers, and take turns
        # A server keeps a call's whole history, and room that no call fills costs it no time.
        usual = {"context": _USUAL_CONTEXT} | server_defaults(deployed.runtime, self._card)
        context = min(shape.config.longest_context, max(usual["context"], call_tokens))
        self._context: int = self._written.get("context") or context
        self._filled = min(self._context, max(_USUAL_CONTEXT, call_tokens)) if call_tokens else self._context
        self._step_tokens: int = self._written.get("step_tokens") or usual["step_tokens"]
        self._slots = self._written.get("slots") or self._written.get("sequences") or usual.get("slots")

        weights = shape.weights(deployed.quantisation, ggml)
        self._layers, self._experts, self._table, _ = weights
        self.weights = sum(weights)
        # A sliding window saves only on a call's own tokens, since those that all calls share are held once.
        tokens = min(self._context, call_tokens or self._context)
        shared = shared_tokens if self._written.get("prefix_cache") in (None, "shared") else 0
        own = self._context if ggml else max(1, tokens - shared)
        bits = CACHE_BITS[self._written.get("kv_cache_dtype") or "auto"]
        # Cards share the cache out by its heads, and each needs a whole one. A latent cache has just one.
        config = shape.config
        heads = 1 if config.kv_lora_rank else config.num_key_value_heads or config.num_attention_heads
        value = bits / 8e6 * max(1.0, self._working / heads)
        self._kv_per_token = value * shape.kv_values(tokens, read=True)
        self._kv_held = value * shape.kv_values(own, margin=self._step_tokens if ggml else 0)
        self._state = _STATE_BYTES * sum(block.state for block in shape.blocks) / 1e6

    def settings(self) -> dict[str, Any]:
        """Gives the keys of a modelled engine that are not times."""
        return {
            "slots": self._slots,
            "context": self._context,
            "step_tokens": self._step_tokens,
            "tensor_parallel": self.cards,
            "memory_per_token": f"{self._kv_held:.9g}MB",
            "memory_per_call": f"{self._state:.9g}MB" if self._state else None,
            "kv_tokens": None if self._ggml else "auto",
            "prefix_cache": self._written.get("prefix_cache"),
            "python": False,  # a request's time is spread over a server's processes, so requests overlap
            "token_chars": TOKEN_CHARS,
            "message_tokens": MESSAGE_TOKENS,
        }

    def times(self, cost: Coefficients) -> dict[str, Any]:
        """Gives its times in seconds, under the keys of a modelled engine."""
        shape, card, layers = self._shape, self._card, self._shape.config.num_hidden_layers
        tflops = card.fp16_tflops if self._ggml else card.fp16_fp32acc_tflops or card.fp16_tflops
        if self._ggml and card.backend == "cuda" and self._packing.bits < 16:
            tflops = 1 / (1 / tflops + _BLOCK_SCALING / card.fp32_tflops)
        narrow = _NARROW_SPEED if card.architecture in self._packing.multiplies_on else 1.0

        def reading(megabytes: float, packed: bool = narrow == 1 and self._packing.bits < 16) -> float:
            return cost.reading(megabytes / self._working, card, packed)

        def reading_experts(tokens: int) -> float:
            return reading(self._experts * (1 - (1 - shape.expert_share) ** tokens**_SKEW))

        gflop = 2 * (shape.dense_parameters + shape.expert_parameters * shape.expert_share) / 1e9 / narrow
        attending = 2 * shape.attention_width * self._filled / 1e9  # to half of those tokens, on average
        choosing = 2 * shape.table_parameters / 1e9
        exchanges, sending = self._exchanging()
        padding = 2 * shape.expert_parameters * shape.expert_share / 1e9 * _EXPERT_PADDING
        kernels = layers * (_EXPERT_KERNELS if shape.expert_parameters else 1)
        prompt_token = cost.multiplying((gflop + padding + attending) / self._working, tflops, card) + sending
        token = cost.decoding * (gflop + choosing) / self._working / 1000 / tflops + sending
        token += cost.reading(2 * self._state / self._working, card)  # it is read, and written again
        steps = {size: size * token + reading_experts(size) for size in _BATCHES}
        return {
            "per_step": reading(self._layers + self._table) + cost.layer * kernels + exchanges,
            "per_token": steps[1],
            "batch": {size: round(step / steps[1], 4) for size, step in steps.items()},
            "per_context_token": reading(self._kv_per_token, packed=False),
            "per_prompt_token": prompt_token + reading(self._experts) / self._step_tokens,
            "fixed": reading_experts(_TURN_TOKENS) - reading_experts(1),
            "host": {"fixed": cost.request, "per_step": cost.step, "per_token": cost.output},
        }

    def _exchanging(self) -> tuple[float, float]:
        """Gives the seconds for a step, and for each token in it, as cards pass sums round twice a layer."""
        if self._working == 1:
            return 0.0, 0.0
        exchanges, link = 2 * self._shape.config.num_hidden_layers, self._card.link_gbs
        sent = 2 * self._shape.config.hidden_size * 2 * (self.cards - 1) / self.cards
        return exchanges * (_NVLINK_EXCHANGE if link > 100 else _PCIE_EXCHANGE), exchanges * sent / link / 1e9


class SpeechCostModel:
    """Costs one replica of a speech model, with a part for each request and one for each second."""

    cards = 1

    def __init__(self, deployed: Deployment) -> None:
        model = deployed.model
        assert isinstance(model, SpeechModel)
        self._model, self._card, self._written = model, deployed.processor, deployed.settings
        self._bits, self._runtime = QUANTISATIONS[deployed.quantisation].bits, RUNTIMES[deployed.runtime]
        narrow = deployed.quantisation == "bf16" and self._card.fp16_fp32acc_tflops  # it always sums in FP32
        self._tflops = self._card.fp32_tflops if self._bits > 16 else narrow or self._card.fp16_tflops
        self._chunk: float | None = self._written.get("streaming") or model.chunk
        self._padding, self._pace = _ORDINARY_PACE if model.speaks_by_tokens else _TIMED_PACE
        self._quiet = model.voice.leading_silence if model.voice else 0.0
        if self._runtime.trims if (trim := self._written.get("trim")) is None else trim:
            self._quiet = min(self._quiet, _TRIMMED)
        self.weights = model.parameters * self._bits / 8

    def settings(self) -> dict[str, Any]:
        """Gives the keys of a modelled engine that are not times."""
        model, chunk = self._model, self._chunk and format_duration(round(self._chunk, 3))
        # Sending a process more requests at once does not give it more hosts to launch their layers.
        slots = self._written.get("slots") or (1024 if chunk and model.piece else 64)
        serving = {
            "slots": slots if self._runtime.batches else 1,
            "memory_per_request": f"{model.cache:.0f}MB",
        }
        if model.stage == "asr":
            return serving | {"streaming": chunk, "window": model.window and format_duration(model.window)}
        return serving | {
            "chunk": chunk,
            "chars_per_second": self._pace,
            "leading_silence": format_duration(self._quiet),
            "trailing_silence": format_duration(self._padding),
            "digit_chars": _DIGIT_CHARS,
        }

    def times(self, cost: Coefficients) -> dict[str, Any]:
        """Gives its times in seconds, under the keys of a modelled engine.

        The requests of a batch share a step's weights and launches. Each makes its own multiplications.
        """
        model, card, chunk = self._model, self._card, self._chunk

        def shared(work: Ops) -> float:
            return cost.reading(work.weights * self._bits / 8, card) + cost.layer * work.layers

        def own(work: Ops) -> float:
            return cost.multiplying(work.gflop, self._tflops, card) + cost.reading(work.activations, card)

        as_a_graph = cost.layer > 0  # the card is then charged for a token's layers, which have one launch
        launching = cost.output if as_a_graph else cost.launch * model.second.layers
        on_host = launching * (1 - _HOLDS_CARD) + (0 if as_a_graph else cost.output)
        on_card = shared(model.second) + own(model.second) + launching * _HOLDS_CARD
        fixed, host_fixed = own(model.request), cost.request
        if chunk and model.piece:
            on_card, on_host = on_card + own(model.piece) / chunk, on_host + cost.step / chunk
        unit, pace = "per_audio_second", 1.0
        if voice := model.voice:
            unit, pace, quiet = "per_char", self._pace, self._padding + self._quiet
            fixed, host_fixed = fixed + on_card * quiet, host_fixed + on_host * quiet
            if not chunk:  # convolutions are planned anew for each length, which a chunk's seldom is
                convolved = sum(part.layers for part in (voice.decoder, voice.denoiser) if part)
                host_fixed += cost.planning * convolved
        launches = cost.launch * model.request.layers
        per_step = shared(model.request) + launches * _HOLDS_CARD
        host = {"fixed": host_fixed, "per_step": launches * (1 - _HOLDS_CARD), unit: on_host / pace}
        usual = per_step + fixed + on_card * _USUAL_AUDIO
        filled = own(model.request + model.second * _USUAL_AUDIO) / usual
        times = {"per_step": per_step, "fixed": fixed, unit: on_card / pace, "host": host}
        times["occupancy"] = _SMALL_KERNELS + (1 - _SMALL_KERNELS) * filled
        if not self._runtime.batches:
            return times
        own_share = 1 - shared(model.second) / (on_card + (0 if chunk else fixed / _USUAL_AUDIO))
        return times | {"batch": {1: 1, _LARGEST_BATCH: round(1 + (_LARGEST_BATCH - 1) * own_share, 4)}}
