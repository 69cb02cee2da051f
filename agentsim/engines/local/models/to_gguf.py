"""Writes a Llama or Qwen checkpoint as a Q8_0 GGUF file. llama.cpp's own converter needs torch.

A model that is converted wrongly still runs, and talks nonsense. So whatever is not known is refused.
"""

from pathlib import Path
from typing import Any

import numpy as np

from agentsim.engines.local.models.checkpoint import Checkpoint, Tensor
from agentsim.errors import CannotRun

TARGET = "gguf q8_0 1"  # raise the number when the output changes
FILE = "model.gguf"

_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_QWEN_WORDS = _LLAMA_3_WORDS.replace(r"\p{N}{1,3}", r"\p{N}")
_ARCHITECTURES = ("llama", "qwen2", "qwen3")  # transformers and llama.cpp name these alike; Qwen 2.5 is qwen2
_Q8_BLOCK = 32


def check_convertible(name: str, config: dict[str, Any]) -> None:
    """Refuses what config.json alone rules out, before gigabytes of weights are downloaded."""
    if config.get("model_type") not in _ARCHITECTURES:
        known = ", ".join(_ARCHITECTURES)
        raise _refusal(name, f"its architecture is {config.get('model_type')}, and not one of {known}")
    if config.get("use_sliding_window"):
        raise _refusal(name, "it has sliding-window attention")
    if "quantization_config" in config:
        raise _refusal(name, "its weights are already quantised")
    if config.get("hidden_act", "silu") != "silu":
        raise _refusal(name, f"its activation is {config['hidden_act']}")
    if (scaling := _rope(config)["rope_type"]) not in ("default", "linear", "llama3"):
        raise _refusal(name, f"its rope scaling is {scaling}")


def convert(checkpoint: Checkpoint, folder: Path) -> None:
    import gguf

    config = checkpoint.json("config.json")
    config["head_dim"] = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    config["num_key_value_heads"] = config.get("num_key_value_heads") or config["num_attention_heads"]

    writer = gguf.GGUFWriter(folder / FILE, config["model_type"], use_temp_file=True)
    try:
        writer.add_name(Path(checkpoint.source.name).name)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        _add_shape(writer, config)
        _add_tokenizer(writer, checkpoint, config)
        _add_tensors(writer, checkpoint, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_shape(writer: Any, config: dict[str, Any]) -> None:
    import gguf

    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(config["head_dim"])
    writer.add_value_length(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    rope = _rope(config)
    writer.add_rope_dimension_count(config["head_dim"])
    writer.add_rope_freq_base(float(rope["rope_theta"]))
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(float(rope["factor"]))
    if rope["rope_type"] == "llama3":
        writer.add_tensor("rope_freqs.weight", _llama_3_stretch(rope, config["head_dim"]))


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    """Reads the rotary embedding's parameters, which versions of transformers spell in three ways."""
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    return {"rope_theta": config.get("rope_theta", 10_000), "rope_type": rope.get("type", "default"), **rope}


def _llama_3_stretch(rope: dict[str, Any], head_dim: int) -> Tensor:
    """Gives each frequency's divisor: 1 for short waves, `factor` for long ones, a blend between."""
    frequencies = float(rope["rope_theta"]) ** (-np.arange(0, head_dim, 2) / head_dim)
    cycles = rope["original_max_position_embeddings"] * frequencies / (2 * np.pi)
    kept = np.interp(cycles, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), dtype=np.float32)


def _add_tokenizer(writer: Any, checkpoint: Checkpoint, config: dict[str, Any]) -> None:
    from gguf import TokenType

    name, tokenizer = checkpoint.source.name, checkpoint.json("tokenizer.json")
    settings = checkpoint.json("tokenizer_config.json")
    if (splitter := _splitter(tokenizer)) is None:
        raise _refusal(name, "its tokenizer is not that of Llama 3, Qwen, SmolLM or GPT-2")
    template_file = checkpoint.source.optional("chat_template.jinja")
    template = template_file.read_text("utf-8") if template_file else settings.get("chat_template")
    if not template:
        raise CannotRun(f"{name} has no chat template, so it cannot hold a call. Use an instruct model.")

    known = {id_: (text, TokenType.NORMAL) for text, id_ in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        kind = TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        known[token["id"]] = token["content"], kind
    tokens = [known.get(id_, (f"[PAD{id_}]", TokenType.UNUSED)) for id_ in range(config["vocab_size"])]
    texts = [text for text, _ in tokens]
    merges = tokenizer["model"]["merges"]

    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(texts)
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_chat_template(template)
    writer.add_add_bos_token(False)  # a template that wants one writes it
    for key, add in (("bos_token", writer.add_bos_token_id), ("eos_token", writer.add_eos_token_id)):
        if token := settings.get(key):
            add(texts.index(token if isinstance(token, str) else token["content"]))


def _splitter(tokenizer: dict[str, Any]) -> str | None:
    """Gives llama.cpp's name for the way in which this tokenizer cuts text into words."""
    # llama.cpp leaves out Qwen's NFC, which changes only text that was typed with combining marks.
    if tokenizer["model"].get("type") != "BPE" or tokenizer.get("normalizer") not in (None, {"type": "NFC"}):
        return None
    steps = tokenizer.get("pre_tokenizer") or {}
    match steps.get("pretokenizers", [steps]):
        case [*_, {"add_prefix_space": True}]:
            return None
        case [{"type": "ByteLevel", "use_regex": True}]:
            return "gpt-2"
        case [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel", "use_regex": True}]:
            return "smollm"
        case [{"type": "Split", "pattern": {"Regex": words}}, {"type": "ByteLevel", "use_regex": False}]:
            return {_LLAMA_3_WORDS: "llama-bpe", _QWEN_WORDS: "qwen2"}.get(words)
    return None


def _add_tensors(writer: Any, checkpoint: Checkpoint, config: dict[str, Any]) -> None:
    import gguf
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    renamer = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[config["model_type"].upper()], config["num_hidden_layers"]
    )
    names = [name for name in checkpoint.shard_of if not name.endswith("inv_freq")]
    title = escape(f"Converting {checkpoint.source.name} to GGUF, once")
    for name in track(names, title, console=Console(stderr=True)):
        if (renamed := renamer.get_name(name, try_suffixes=(".weight", ".bias"))) is None:
            raise _refusal(checkpoint.source.name, f"it has an unknown tensor, {name}")
        tensor = checkpoint.tensor(name)
        if config["model_type"] == "llama" and (".q_proj." in name or ".k_proj." in name):
            tensor = _pair_rotary_rows(tensor, config["head_dim"])
        if tensor.ndim == 2 and tensor.shape[1] % _Q8_BLOCK == 0:
            q8 = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(renamed, gguf.quantize(tensor, q8), raw_dtype=q8)
        else:
            writer.add_tensor(renamed, tensor)


def _pair_rotary_rows(tensor: Tensor, head_dim: int) -> Tensor:
    """transformers rotates row i of a head with row i + half; llama.cpp's Llama rotates neighbours."""
    halves = tensor.reshape(-1, 2, head_dim // 2, *tensor.shape[1:])
    return halves.swapaxes(1, 2).reshape(tensor.shape)


def _refusal(name: str, reason: str) -> CannotRun:
    return CannotRun(
        f"cannot convert {name}: {reason}. "
        "Use a GGUF of it: give its path as `model`, or a hub repository as `model` and its name as `file`."
    )
