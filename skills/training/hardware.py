"""The device that trains, and how much more than a CPU it can take on."""

import torch

from wurl.errors import WurlError
from wurl.processes import usable_cores

PARTICLE_SCALE = 128  # a GPU spends a small batch's time on launching kernels


def _meant(name: str) -> torch.device:
    return torch.device(name if name != "auto" else "cuda" if torch.cuda.is_available() else "cpu")


def pick_device(name: str) -> torch.device:
    device = _meant(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise WurlError(f"device is {name!r}, but torch finds {torch.cuda.device_count()} GPUs; use 'cpu' or 'auto'")
    return device


def batch_scale(device: str, on_device: bool) -> int:
    """How many times a preset's simulations the machine steps in about the time that two cores take for them."""
    if _meant(device).type != "cuda":  # not checked here, since only a cluster's workers may have it
        return 1
    return PARTICLE_SCALE if on_device else max(1, len(usable_cores()) // 2)
