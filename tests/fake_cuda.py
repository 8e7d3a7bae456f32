"""A stand-in for a CUDA device that computes on the CPU: `with FakeCuda() as gpu: ...`.

Tensors made for "cuda" say that they are there, and CUDA's rules about mixing devices are enforced.
"""

import threading
from collections import Counter
from contextlib import ExitStack
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda:0")
CPU = torch.device("cpu")
PLACE = {"device": GPU, "is_cuda": True, "is_cpu": False}
READS = {"item", "tolist", "nonzero", "unique", "equal", "linalg_svd"}
READS |= {f"__{name}__" for name in ("bool", "int", "float", "index", "format")}
FOLLOW_THE_FIRST = {"copy_", "view_as", "reshape_as", "expand_as", "new_tensor", "__getitem__", "__setitem__"}
UNORDERED_SUMS = {"scatter_add", "index_add", "grad"}
CpuGenerator = torch.Generator


def is_gpu(device):
    return torch.device(device).type == "cuda"


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "is_fake_cuda", False)


def placed(result, gpu):
    for tensor in tensors_in(result) if gpu else []:
        tensor.untyped_storage().is_fake_cuda = True
    return result


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


class Generator(CpuGenerator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.claimed = GPU if is_gpu(device) else CPU

    @property
    def device(self):
        return self.claimed


class FakeCuda(TorchFunctionMode):
    """`waits` counts what would stall the host, and `unordered` the sums that a real device might not repeat."""

    def __init__(self, has_kernels=True):
        super().__init__()
        self.has_kernels = has_kernels
        self.waits = Counter()
        self.unordered = 0

    def __enter__(self):
        run = threading.Thread.run

        def run_in_mode(thread):  # a mode belongs to one thread
            TorchFunctionMode.__enter__(self)
            run(thread)

        self.patches = ExitStack()
        replaced = {"cuda.is_available": lambda: True, "cuda.device_count": lambda: 1, "Generator": Generator}
        for name, value in replaced.items():
            self.patches.enter_context(mock.patch(f"torch.{name}", value))
        self.patches.enter_context(mock.patch("threading.Thread.run", run_in_mode))
        return super().__enter__()

    def __exit__(self, *details):
        self.patches.close()
        return super().__exit__(*details)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = getattr(function, "__name__", "")
        if name == "__get__":
            field = getattr(function.__self__, "__name__", "")
            return PLACE[field] if field in PLACE and on_gpu(args[0]) else function(*args)
        if name in ("to", "cpu"):
            return self._moved(args[0], [CPU] if name == "cpu" else [*args[1:], *kwargs.values()], kwargs)
        inputs = tensors_in((args, kwargs))
        there = any(map(on_gpu, inputs))
        gpu = on_gpu(args[0]) if name in FOLLOW_THE_FIRST else there
        asked = kwargs.get("device")
        if asked is not None:
            gpu = is_gpu(asked)
            kwargs["device"] = CPU
        self._check(name, args, kwargs, inputs, there, gpu)
        result = function(*args, **kwargs)
        if name in ("tensor", "as_tensor", "new_tensor") and gpu != (there and name != "new_tensor"):
            self.waits[name] += 1
            result = result.clone()
        return placed(result, gpu)

    def _check(self, name, args, kwargs, inputs, there, gpu):
        if gpu and not self.has_kernels:
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        if kwargs.get("generator") is not None and is_gpu(kwargs["generator"].device) != gpu:
            raise RuntimeError(f"{name} got a generator of the other device")
        if not there:
            return
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        self.waits[name] += name in READS
        self.unordered += name in UNORDERED_SUMS and not torch.are_deterministic_algorithms_enabled()
        left_behind = [tensor for tensor in inputs if tensor.ndim and not on_gpu(tensor)]
        if name in ("__getitem__", "__setitem__") and gpu:  # an index may come from the CPU, by a blocking copy
            lists = [part for part in (args[1] if type(args[1]) is tuple else [args[1]]) if type(part) in (list, range)]
            self.waits[name] += bool(left_behind or lists)
        elif left_behind and name not in FOLLOW_THE_FIRST - {"__getitem__"}:
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")

    def _moved(self, tensor, targets, kwargs):
        gpu = on_gpu(tensor)
        dtype = tensor.dtype
        for target in targets:
            if isinstance(target, torch.Tensor):
                gpu = on_gpu(target)
                dtype = target.dtype
            elif isinstance(target, torch.dtype):
                dtype = target
            elif isinstance(target, str | torch.device):
                gpu = is_gpu(target)
        crosses = gpu != on_gpu(tensor)
        self.waits["copy"] += crosses and not kwargs.get("non_blocking")
        return placed(tensor.to(dtype, copy=crosses), gpu)
