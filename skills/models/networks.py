"""Networks for k skills at once. Inputs are [k, batch, width]."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor
from torch.optim.adam import adam

from wurl.skills.models.state import Stateful

ADAM: dict[str, Any] = dict(beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, amsgrad=False, maximize=False, fused=True)


def linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """One layer of `mlp`."""
    return inputs @ weight.squeeze(0) + bias if len(weight) == 1 else torch.baddbmm(bias, inputs, weight)


def mlp(inputs: Tensor, weights: Sequence[Tensor], biases: Sequence[Tensor], smooth: bool = False) -> Tensor:
    """ReLU layers, or tanh if `smooth`. A weight is [k, in, out] and a bias [k, 1, out]; a k of 1 means shared."""
    stacked = len(biases[0]) > 1
    # Autograd copies a view that is changed in place, so the batch is reshaped only at either end.
    hidden = inputs if stacked else inputs.flatten(0, 1)
    for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if layer:
            hidden = hidden.tanh_() if smooth else hidden.relu_()
        hidden = linear(hidden, weight, bias) if stacked else torch.addmm(bias.squeeze(0), hidden, weight.squeeze(0))
    return hidden.view(len(inputs), -1, hidden.shape[-1])


class StackedMLP(Stateful):
    saved = ("weights", "biases")
    smooth = False

    def __init__(
        self, widths: Sequence[int], weight_copies: int, bias_copies: int, last_gain: float, generator: torch.Generator
    ) -> None:
        self.widths = widths
        device = generator.device
        gains = [2**0.5] * (len(widths) - 2) + [last_gain]
        self.weights = [
            torch.randn(weight_copies, fan_in, fan_out, generator=generator, device=device) * gain / fan_in**0.5
            for (fan_in, fan_out), gain in zip(pairwise(widths), gains, strict=True)
        ]
        self.biases = [torch.zeros(bias_copies, 1, width, device=device) for width in widths[1:]]

    def __call__(self, inputs: Tensor) -> Tensor:
        return mlp(inputs, self.weights, self.biases, self.smooth)

    def softened(self) -> Self:
        """With smaller hidden weights, which off-policy learning then moves sooner from where they began."""
        for layer in self.weights[:-1]:
            layer.mul_(0.41)
        return self

    def parameters(self) -> list[Tensor]:
        return self.weights + self.biases

    @torch.no_grad()
    def load(self, parameters: Iterable[Tensor]) -> None:
        for own, source in zip(self.parameters(), parameters, strict=True):
            own.copy_(source)


class Pass:
    """Rows through one ReLU network, kept for going back by hand: autograd would take a third of a small update."""

    def __init__(self, inputs: Tensor, parameters: Sequence[Tensor]) -> None:
        """`parameters` are as `matrices` gives them."""
        depth = len(parameters) // 2
        self.weights = parameters[:depth]
        self.layers = [inputs]
        for weight, bias in zip(self.weights[:-1], parameters[depth:], strict=False):
            self.layers.append(torch.addmm(bias, self.layers[-1], weight).relu_())
        self.output = torch.addmm(parameters[-1], self.layers[-1], self.weights[-1])

    def gradients(self, slope: Tensor) -> list[Tensor]:
        """Of the parameters, for a loss with this slope in the output."""
        slopes = self._slopes(slope)
        weights = [layer.T @ own for layer, own in zip(self.layers, slopes, strict=True)]
        return [gradient[None] for gradient in weights + [own.sum(0, keepdim=True) for own in slopes]]

    def slope_in_last(self, slope: Tensor, inputs: int) -> Tensor:
        """That loss's slope in so many last inputs."""
        return self._slopes(slope)[0] @ self.weights[0][-inputs:].T

    def _slopes(self, slope: Tensor) -> list[Tensor]:
        slopes = [slope]
        for layer, weight in zip(self.layers[:0:-1], self.weights[:0:-1], strict=True):
            slopes.append(torch.ops.aten.threshold_backward(slopes[-1] @ weight.T, layer, 0))
        return slopes[::-1]


def matrices(parameters: Iterable[Tensor]) -> list[Tensor]:
    """Views of one network's weights and biases, outside autograd."""
    return [parameter.detach()[0] for parameter in parameters]


class Adam(Stateful):
    """torch's fused Adam without `torch.optim.Optimizer`, which spends two seconds importing the compiler."""

    saved = ("means", "squares", "steps")

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = [parameter.requires_grad_() for parameter in parameters]
        self.means, self.squares = ([torch.zeros_like(p) for p in self.parameters] for _ in range(2))
        self.steps = [p.new_zeros(()) for p in self.parameters]

    def minimise(self, loss: Tensor, learning_rate: float) -> None:
        self.step([gradient.contiguous() for gradient in torch.autograd.grad(loss, self.parameters)], learning_rate)

    def step(self, gradients: list[Tensor], learning_rate: float) -> None:
        adam(self.parameters, gradients, self.means, self.squares, [], self.steps, lr=learning_rate, **ADAM)
