"""Writes a Whisper checkpoint as a CTranslate2 folder. CTranslate2's own converter needs torch."""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

from agentsim.engines.interface import About
from agentsim.engines.libraries import require_libraries
from agentsim.engines.local.models.checkpoint import Checkpoint

TARGET = "ctranslate2 1"  # raise the number when the output changes


def convert_whisper(checkpoint: Checkpoint, folder: Path) -> None:
    # The engine's own library may be in another interpreter.
    require_libraries("converting Whisper", About({"ctranslate2": "ctranslate2"}, extra="whisper"))
    from ctranslate2.specs import WhisperSpec

    config = checkpoint.json("config.json")
    generation = config | checkpoint.optional_json("generation_config.json")
    vocabulary = _vocabulary(checkpoint.json("tokenizer.json"), config["vocab_size"])
    preprocessor = checkpoint.source.optional("preprocessor_config.json")
    print(f"Converting {checkpoint.source.name} for CTranslate2, once", file=sys.stderr)

    layers, heads = config["decoder_layers"], config["decoder_attention_heads"]
    spec = WhisperSpec(config["encoder_layers"], config["encoder_attention_heads"], layers, heads)
    _Weights(checkpoint).fill(spec)
    spec.register_vocabulary(vocabulary)
    spec.config.suppress_ids = generation.get("suppress_tokens") or []
    spec.config.suppress_ids_begin = generation.get("begin_suppress_tokens") or []
    spec.config.lang_ids = list(
        range(vocabulary.index("<|startoftranscript|>") + 1, vocabulary.index("<|translate|>"))
    )
    spec.config.alignment_heads = generation.get("alignment_heads") or [
        (layer, head) for layer in range(layers // 2, layers) for head in range(heads)
    ]
    spec.validate()
    spec.optimize(quantization="float16")  # as Whisper was trained; `compute_type` applies on loading
    spec.save(str(folder))

    shutil.copyfile(checkpoint.source.file("tokenizer.json"), folder / "tokenizer.json")
    if preprocessor:
        shutil.copyfile(preprocessor, folder / preprocessor.name)


def _vocabulary(tokenizer: dict[str, Any], size: int) -> list[str]:
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.__getitem__)[:size]
    # Older tokenizers lack the timestamps.
    return tokens + [f"<|{step * 0.02:.2f}|>" for step in range(size - len(tokens))]


class _Weights:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._tensor = checkpoint.tensor
        self._names = set(checkpoint.shard_of)

    def fill(self, spec: Any) -> None:
        self._stack(spec.encoder, "model.encoder")
        self._linear(spec.encoder.conv1, "model.encoder.conv1")
        self._linear(spec.encoder.conv2, "model.encoder.conv2")

        self._stack(spec.decoder, "model.decoder")
        spec.decoder.embeddings.weight = embeddings = self._tensor("model.decoder.embed_tokens.weight")
        untied = "proj_out.weight" in self._names
        spec.decoder.projection.weight = self._tensor("proj_out.weight") if untied else embeddings
        for index, layer in enumerate(spec.decoder.layer):
            name = f"model.decoder.layers.{index}.encoder_attn"
            self._attention(layer.attention, name, fused=("q", "kv"))

    def _stack(self, spec: Any, name: str) -> None:
        spec.position_encodings.encodings = self._tensor(f"{name}.embed_positions.weight")
        self._norm(spec.layer_norm, f"{name}.layer_norm")
        for index, layer in enumerate(spec.layer):
            within = f"{name}.layers.{index}"
            self._attention(layer.self_attention, f"{within}.self_attn", fused=("qkv",))
            self._linear(layer.ffn.linear_0, f"{within}.fc1")
            self._linear(layer.ffn.linear_1, f"{within}.fc2")
            self._norm(layer.ffn.layer_norm, f"{within}.final_layer_norm")

    def _attention(self, spec: Any, name: str, fused: tuple[str, ...]) -> None:
        for linear, projections in zip(spec.linear, fused, strict=False):
            self._linear(linear, *(f"{name}.{letter}_proj" for letter in projections))
        self._linear(spec.linear[-1], f"{name}.out_proj")
        self._norm(spec.layer_norm, f"{name}_layer_norm")

    def _linear(self, spec: Any, *names: str) -> None:
        weights = [self._tensor(f"{name}.weight") for name in names]
        biases = [
            np.zeros(len(weight), np.float32) if name.endswith("k_proj") else self._tensor(f"{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._tensor(f"{name}.weight"), self._tensor(f"{name}.bias")
