"""Playing many policies from the same starts, so that only what they do sets their states apart."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wurl.skills.discovery.stage import SAMPLES
from wurl.skills.models.frozen import Frozen
from wurl.skills.rewards.sketches import resample
from wurl.skills.training.collector import Collector, collect_episodes


class Trials(NamedTuple):
    samples: Tensor  # [policies, SAMPLES, d] of the features
    upright: Tensor  # [policies]: the share of episodes with no fall
    states: Tensor  # some whole ones


def play(collector: Collector, policies: Callable[[Tensor], Frozen], count: int, episodes: int, seed: int) -> Trials:
    """So many episodes of each policy. `policies` gives them by number, as the simulations have room for them."""
    env = collector.env
    paths: list[Tensor] = []
    falls = []
    states = []
    for first in range(0, count * episodes, env.size):
        rows = np.arange(first, first + env.size)
        batch = policies(torch.as_tensor(rows // episodes % count, device=collector.device))
        env.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        env.reset_like(rows % episodes)
        rollout = collect_episodes(env, batch.each, collector.device)
        collector.budget.steps += rollout.done.numel()
        live = rollout.in_first_episode
        paths += collector.features(rollout.next_state)[live].split(live.sum(1).tolist())
        falls.append((rollout.fallen & live).any(1) & collector.end_at_falls)
        states.append(resample(rollout.next_state[live], SAMPLES))
    own = (torch.cat(paths[first : first + episodes]) for first in range(0, count * episodes, episodes))
    fell = torch.cat(falls)[: count * episodes].view(count, -1)
    return Trials(torch.stack([resample(path, SAMPLES) for path in own]), 1 - fell.float().mean(1), torch.cat(states))
