"""Behaviour embeddings: from trajectories to one vector each (Pacchiano et al.)."""

import inspect

import numpy as np
import torch
from torch import Tensor

from wurl.errors import WurlError
from wurl.estimators.dual import RandomFeatures
from wurl.skills.config.functions import function_named
from wurl.skills.config.guided import EMBEDDINGS
from wurl.skills.guided.episodes import Episodes
from wurl.skills.models.normalisers import Normaliser
from wurl.skills.models.state import Stateful
from wurl.skills.training.collector import Collector

FREQUENCIES = 128

# What a demonstration must hold beyond states.
NEEDS = {"state-action-visits": "actions", "actions": "actions", "total-reward": "rewards", "reward-to-go": "rewards"}


class Embedding(Stateful):
    """Maps `Episodes` to [n, d]. The first ones that it sees fix the units of the visit frequencies."""

    saved = ("normalise",)

    def __init__(self, name: str, collector: Collector, generator: torch.Generator) -> None:
        self.name = name
        self.collector = collector
        self.generator = generator
        self.function = (
            None if name in EMBEDDINGS else function_named(name, "embedding", "observations", "actions", "rewards")
        )
        self.width: int | None = None
        visited = len(collector.feature_columns) + len(collector.low) * (name == "state-action-visits")
        self.normalise = Normaliser(visited, collector.device)
        self.waves = RandomFeatures(visited, FREQUENCIES, generator)

    @property
    def identity(self) -> str:
        """Something that changes when a user's function is edited."""
        code = getattr(self.function, "__code__", None)
        constants = [own for own in code.co_consts if not inspect.iscode(own)] if code else []
        return repr((code.co_code, code.co_names, constants)) if code else self.name

    def forget_units(self) -> None:
        self.normalise.count = 0

    def __call__(self, episodes: Episodes) -> Tensor:
        match self.name:
            case "final-state":
                return self.collector.features(episodes.states[torch.arange(len(episodes.lengths)), episodes.lengths])
            case "state-visits":
                return self._visits(self.collector.features(episodes.states[:, :-1]), episodes)
            case "state-action-visits":
                return self._visits(
                    torch.cat([self.collector.features(episodes.states[:, :-1]), episodes.actions], -1), episodes
                )
            case "actions":
                return episodes.actions.flatten(1)
            case "total-reward":
                return episodes.rewards.sum(1, keepdim=True)
            case "reward-to-go":
                return episodes.rewards.flip(1).cumsum(1).flip(1)
        return torch.stack([self._call_function(*episode) for episode in zip(*episodes, strict=True)])

    def _visits(self, points: Tensor, episodes: Episodes) -> Tensor:
        """A histogram cannot cover a continuous space, so the frequencies are held as their Fourier coefficients."""
        live = episodes.live
        if not self.normalise.count:
            self.normalise.update(points[live])
        shares = live / episodes.lengths[:, None]
        return (shares[:, None] @ self.waves(self.normalise(points), bandwidth=points.shape[-1] ** 0.5))[:, 0]

    def _call_function(self, states: Tensor, actions: Tensor, rewards: Tensor, steps: Tensor) -> Tensor:
        assert self.function
        parts = states[: steps + 1, : self.collector.env.observation_size], actions[:steps], rewards[:steps]
        returned = self.function(*(part.numpy().copy() for part in parts))
        try:
            vector = torch.from_numpy(np.array(returned, np.float32).ravel())
        except (TypeError, ValueError) as error:
            raise WurlError(f"the embedding {self.name} must return numbers: {error}") from error
        if not len(vector) or not vector.isfinite().all():
            raise WurlError(f"the embedding {self.name} must return finite numbers; got {returned}")
        self.width = self.width or len(vector)
        if len(vector) != self.width:
            raise WurlError(f"the embedding {self.name} returned {self.width} numbers, then {len(vector)}")
        return vector
