"""The discriminator success rate: how well a classifier names the skill behind a state."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from wurl.skills.models.networks import Adam, StackedMLP
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.rewards.sketches import resample

STATES = 4096  # of each skill, to train on
STEPS = 500


def success_rate(features: Tensor, live: Tensor, seed: int) -> float:
    """Accuracy on every third episode of features [skills, episodes, time, d], after training on the others."""
    held_out = torch.arange(live.shape[1]) % 3 == 2
    train, test = (
        [own[part][alive[part]] for own, alive in zip(features, live, strict=True)] for part in (~held_out, held_out)
    )
    classify = _fit(torch.stack([resample(own, STATES) for own in train]), torch.Generator().manual_seed(seed))
    return float(np.mean([(classify(own) == skill).float().mean() for skill, own in enumerate(test)]))


def _fit(samples: Tensor, generator: torch.Generator) -> Callable[[Tensor], Tensor]:
    skills, size, width = samples.shape
    normalise = Normaliser(width, samples.device)
    normalise.update(samples)
    network = StackedMLP([width, 64, 64, skills], 1, 1, 0.1, generator)
    optimiser = Adam(network.parameters())
    inputs = normalise(samples)
    each = max(8, 512 // skills)
    labels = torch.arange(skills).repeat_interleave(each)
    for step in range(STEPS):
        logits = network(inputs[:, torch.randint(size, (each,), generator=generator)]).flatten(0, 1)
        optimiser.minimise(torch.nn.functional.cross_entropy(logits, labels), 1e-2 * (1 - step / STEPS))
    return lambda points: network(normalise(points)[None])[0].argmax(1)
