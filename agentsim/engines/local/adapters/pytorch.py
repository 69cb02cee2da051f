"""Keeps PyTorch to its threads, on a device that it really has, and the same from run to run."""

import zlib
from typing import Any

from agentsim.errors import CannotRun

DEVICES = ("cpu", "cuda", "mps")


def claim(device: str, threads: int) -> str:
    """Says where to put the model. `auto` is CUDA where that works, else the CPU. Raises CannotRun."""
    import torch

    torch.set_num_threads(threads)
    torch.set_num_interop_threads(1)

    cards = torch.cuda.device_count() if device != "cpu" and torch.cuda.is_available() else 0
    if device == "auto":
        return "cuda:0" if cards else "cpu"
    kind, _, index = device.partition(":")
    if kind == "cpu" or (kind == "mps" and torch.backends.mps.is_available()):
        return kind
    if kind == "cuda" and int(index or 0) < cards:
        return f"cuda:{int(index or 0)}"

    if kind == "mps":
        fix = "MPS needs a Mac with Apple silicon"
    elif kind != "cuda":
        fix = f"This engine runs on {', '.join(DEVICES)}"
    elif cards:
        fix = f"It sees {cards} card(s), numbered from 0"
    elif torch.backends.cuda.is_built():
        fix = "It sees no card: check the NVIDIA driver and CUDA_VISIBLE_DEVICES"
    else:
        fix = "Install a build of it with CUDA"
    raise CannotRun(f"device {device} was asked for, but PyTorch cannot use it. {fix}; or use cpu.")


def device_of(model: Any) -> str:
    device = next(model.parameters()).device
    return f"cuda:{device.index}" if device.type == "cuda" else str(device.type)


def seed_for(text: str, seed: int) -> None:
    """Sampling decides how long speech is, and a text must be the same work alone as under load."""
    import torch

    torch.manual_seed(zlib.crc32(f"{seed} {text}".encode()))


def reason(error: Exception) -> str:
    """PyTorch's messages run to a line for each tensor."""
    words = " ".join(str(error).split()) or type(error).__name__
    return words if len(words) <= 200 else f"{words[:200]}..."
