"""Where the network runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from eventkit.errors import EventkitError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: str) -> torch.device:
    """`auto` is a GPU where there is one. Anything else is torch's name for a device."""
    if name in ("auto", "cuda") and torch.cuda.is_available():
        name = f"cuda:{os.environ.get('LOCAL_RANK', torch.cuda.current_device())}"  # torchrun's
    elif name == "auto":
        is_alone = os.environ.get("WORLD_SIZE", "1") == "1"
        return torch.device("mps" if torch.backends.mps.is_available() and is_alone else "cpu")
    try:
        torch.zeros(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError):  # each backend fails in its own way
        raise EventkitError(
            f"the device {name!r} is unknown or not available here. Try auto, cpu, cuda or cuda:1."
        ) from None
    return torch.device(name)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """`auto` is bf16 on hardware that has it, fp16 on older CUDA cards, and otherwise fp32."""
    if precision != "auto":
        return PRECISIONS[precision]
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)


@contextmanager
def fastest_attention(device: torch.device, dtype: torch.dtype) -> Iterator[None]:
    """Attention is fused, except in bf16 on a CPU, where plain products are up to 5x quicker.

    The backward pass belongs inside too, since checkpointing repeats the forward pass there.
    """
    if device.type != "cpu" or dtype != torch.bfloat16:
        yield
        return
    switches = torch.backends.cuda  # despite its name, this switch holds for every device
    before = switches.fp16_bf16_reduction_math_sdp_allowed()
    switches.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        switches.allow_fp16_bf16_reduction_math_sdp(before)
