"""TRPO's trust regions: by KL divergence, or by the Wasserstein distance between embeddings of trajectories."""

import torch
from torch import Tensor

from wurl.skills.config.guided import TrustRegionTraining
from wurl.skills.config.parts import part_of
from wurl.skills.envs.rollout import Rollout
from wurl.skills.guided.embeddings import Embedding
from wurl.skills.guided.episodes import Episodes
from wurl.skills.guided.measure import Measure, MeasureConfig, spread
from wurl.skills.learners.trpo import Normal
from wurl.skills.models.frozen import scale_action

KL_RADIUS = 0.02
JITTER = 0.12 / 0.7  # of the first noise
MOST_SEGMENTS = 256  # estimates cost the square of this


class KLRegion:
    def __init__(self, radius: float | None, old: Normal) -> None:
        self.old = old
        self.reach = radius or KL_RADIUS

    def local(self, new: Normal) -> Tensor:
        return self.old.kl(new)

    def contains(self, new: Normal) -> bool:
        return bool(self.local(new) <= self.reach)


class WassersteinRegion:
    """Holds the policies whose embeddings are no farther from the old than those of the old with jittered actions.

    That yardstick gives one radius the same meaning for every embedding and estimator.
    """

    def __init__(
        self,
        options: TrustRegionTraining,
        embedding: Embedding,
        rollout: Rollout,
        old: Normal,
        last_limit: float | None,
    ) -> None:
        self.old = old
        self.action = rollout.action
        self.embedding = embedding
        self.steps = min(options.segment_steps, options.rollout_steps)
        radius = options.radius or JITTER * options.first_noise
        self.segments = Episodes.first_of(Rollout(*map(self._cut, rollout)))
        if embedding.name == "actions":
            self.before = self._embed(old)
            self.reach = radius**2
        else:  # a step may change the actions by more, if the embedding hardly shows it
            clipped = embedding.collector.to_env(self.segments.actions) * self.segments.live[..., None]
            self.before = embedding(self.segments._replace(actions=clipped))
            self.reach = (2 * radius) ** 2
        config = part_of(options, MeasureConfig)
        self.measure = Measure(
            config, lambda gap: gap.square() / 2, spread(self.before), self.before, embedding.generator
        )
        self.own = self._distance(self.before, self.before)
        jitter = torch.randn(old.mean.shape, generator=embedding.generator)
        jitter *= radius / jitter.square().sum(-1).mean().sqrt()
        limit = max(0, self.divergence(old._replace(mean=old.mean + jitter)))
        self.limit: float = limit if last_limit is None else 0.8 * last_limit + 0.2 * limit  # one jitter is noisy

    def local(self, new: Normal) -> Tensor:
        """The squared W2 between the two policies' actions, averaged over states."""
        return ((new.mean - self.old.mean).square() + (new.deviation - self.old.deviation).square()).sum(-1).mean()

    def contains(self, new: Normal) -> bool:
        return self.divergence(new) <= self.limit + 1e-9

    def divergence(self, new: Normal) -> float:
        """The distance, less the bias that smoothing and sampling give it."""
        after = self._embed(new)
        return self._distance(after, self.before) - (self._distance(after, after) + self.own) / 2

    def _embed(self, new: Normal) -> Tensor:
        """The embeddings that the new policy would have given."""
        live = self.segments.live
        collector = self.embedding.collector
        if self.embedding.name == "actions":  # its own actions in the same states, with the same noise
            actions = new.mean + new.deviation * (self.action - self.old.mean) / self.old.deviation
            actions = self._cut(scale_action(actions, collector.low, collector.high)) * live[..., None]
            return self.embedding(self.segments._replace(actions=actions))
        # States and rewards cannot be replayed, so the segments are drawn again by how much likelier they became.
        gain = (self._cut(new.log_probability(self.action) - self.old.log_probability(self.action)) * live).sum(1)
        marks = (torch.arange(len(gain)) + 0.5) / len(gain)
        return self.before[torch.searchsorted(gain.softmax(0).cumsum(0), marks).clamp_max(len(gain) - 1)]

    def _distance(self, x: Tensor, y: Tensor) -> float:
        return float(self.measure.credit(x, y).mean())

    def _cut(self, field: Tensor) -> Tensor:
        """[simulations, time, ...] as [segments, steps, ...]."""
        segments = field.unfold(1, self.steps, self.steps).movedim(-1, 2).flatten(0, 1)
        return segments[:: -(-len(segments) // MOST_SEGMENTS)]
