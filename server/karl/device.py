"""Chooses the device on which torch runs."""

import torch

from karl_shared.errors import KarlError


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA or Apple's MPS where present, and the CPU otherwise."""
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if name == "auto":
        return torch.device(next(kind for kind, count in counts.items() if count))
    kind, _, number = name.partition(":")
    if kind not in counts or (number and not number.isdecimal()):
        raise KarlError(f"unknown device {name!r}: choose auto, cpu, cuda, cuda:N or mps")
    if int(number or 0) >= counts[kind]:
        raise KarlError(f"device {name!r} is not available on this machine")
    return torch.device(kind, int(number)) if number else torch.device(kind)


def has_quick_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is in hardware. Where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
