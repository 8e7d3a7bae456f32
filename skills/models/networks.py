"""Networks for k skills at once. Inputs are [k, batch, width]."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

ADAM: dict[str, Any] = dict(beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, fused=True)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """One layer of `mlp`."""
    return inputs @ weight.squeeze(0) + bias if len(weight) == 1 else torch.baddbmm(bias, inputs, weight)


def mlp(inputs: Tensor, weights: Sequence[Tensor], biases: Sequence[Tensor], smooth: bool = False) -> Tensor:
    """ReLU layers, or tanh if `smooth`. A weight is [k, in, out] and a bias [k, 1, out]; a k of 1 means shared."""
    count, stacked = len(inputs), len(biases[0]) > 1
    # Autograd copies a view that is changed in place, so the batch is reshaped only at either end.
    hidden = inputs if stacked else inputs.flatten(0, 1)
    for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if layer:
            hidden = hidden.tanh_() if smooth else hidden.relu_()
        hidden = linear(hidden, weight, bias) if stacked else torch.addmm(bias.squeeze(0), hidden, weight.squeeze(0))
    return hidden.view(count, -1, hidden.shape[-1])


class StackedMLP:
    smooth = False

    def __init__(
        self, widths: Sequence[int], weight_copies: int, bias_copies: int, last_gain: float, generator: torch.Generator
    ) -> None:
        self.widths = widths
        device, gains = generator.device, [2**0.5] * (len(widths) - 2) + [last_gain]
        self.weights = [
            torch.randn(weight_copies, fan_in, fan_out, generator=generator, device=device) * gain / fan_in**0.5
            for (fan_in, fan_out), gain in zip(pairwise(widths), gains, strict=True)
        ]
        self.biases = [torch.zeros(bias_copies, 1, width, device=device) for width in widths[1:]]

    def __call__(self, inputs: Tensor) -> Tensor:
        return mlp(inputs, self.weights, self.biases, self.smooth)

    def parameters(self) -> list[Tensor]:
        return self.weights + self.biases

    @torch.no_grad()
    def load(self, parameters: Iterable[Tensor]) -> None:
        for own, source in zip(self.parameters(), parameters, strict=True):
            own.copy_(source)


class Normaliser:
    """Running mean and spread of each column, in float64."""

    def __init__(self, width: int, device: torch.device) -> None:
        self.count = 0
        self.exact_mean, self.variance = torch.zeros(2, width, dtype=torch.float64, device=device)
        self.mean, self.scale = torch.zeros(2, width, device=device)

    def __call__(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean) * self.scale

    def update(self, inputs: Tensor) -> None:
        batch = inputs.flatten(0, -2).double()
        self.count += len(batch)
        weight, mean = len(batch) / self.count, batch.mean(0)
        shift, variance = mean - self.exact_mean, (batch - mean).square().mean(0)
        self.variance = self.variance.lerp(variance, weight) + weight * (1 - weight) * shift**2
        self.exact_mean = self.exact_mean + weight * shift
        spread = self.variance.sqrt()
        varies = spread > 2e-7 * self.exact_mean.abs() + 1e-12  # by more than float32 rounding
        self.mean, self.scale = self.exact_mean.float(), torch.where(varies, 1 / spread, 0).float()


class Adam:
    """torch's fused Adam without `torch.optim.Optimizer`, which spends two seconds importing the compiler."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = [parameter.requires_grad_() for parameter in parameters]
        self.means, self.squares = ([torch.zeros_like(p) for p in self.parameters] for _ in range(2))
        self.steps = [p.new_zeros(()) for p in self.parameters]

    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, self.parameters)]
        adam(self.parameters, gradients, self.means, self.squares, [], self.steps, lr=learning_rate, **ADAM)
