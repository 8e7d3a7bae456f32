"""The device that trains, and the threads that torch may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from wurl.errors import WurlError
from wurl.processes import usable_cores

# Multiplications in a gradient step's forward pass. With fewer, a GPU spends its time on launching kernels.
WORTH_A_GPU = 5e7


def pick_device(name: str, multiplications: float) -> torch.device:
    if name == "auto":
        gains = multiplications >= WORTH_A_GPU and not _problem(torch.device("cuda"))
        return torch.device("cuda" if gains else "cpu")
    if name != "cpu" and (problem := _problem(torch.device(name))):
        raise WurlError(f"device is {name!r}, but {problem}; use 'cpu' or 'auto'")
    return torch.device(name)


def _problem(gpu: torch.device) -> str | None:
    if (gpu.index or 0) >= torch.cuda.device_count():
        return f"torch finds {torch.cuda.device_count()} GPUs"
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for repeatable products; read as CUDA starts
    try:  # torch lists cards that it has no kernels for
        (torch.ones(2, 2, device=gpu) @ torch.ones(2, 2, device=gpu)).sum().item()
    except RuntimeError as error:
        return f"torch cannot run on it ({str(error).splitlines()[0]})"
    return None


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """By default CUDA adds into a tensor in any order, so that a seed would not repeat a run."""
    wanted = device.type == "cuda" and not torch.are_deterministic_algorithms_enabled()
    if wanted:
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        if wanted:
            torch.use_deterministic_algorithms(False)


@contextmanager
def torch_threads(few: bool = True) -> Iterator[None]:
    """Small networks gain little from threads, and idle ones spin on the cores that physics needs."""
    before = torch.get_num_threads()
    allowed = min(before, len(usable_cores()))  # torch ignores a container's quota
    torch.set_num_threads(max(1, allowed // 4) if few else allowed)
    try:
        yield
    finally:
        torch.set_num_threads(before)
