"""The options of `wurl es`, `wurl trpo` and `wurl imitate`."""

import os
import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from wurl.skills.config.functions import PASSED, name_of
from wurl.skills.config.options import ABOUT_ENV, OnPolicy, Training
from wurl.skills.config.parsing import Arguments, Columns, Count, Features, Share, Widths

EMBEDDINGS = ("final-state", "state-visits", "state-action-visits", "actions", "total-reward", "reward-to-go")
ABOUT_EMBEDDING = f"What describes a trajectory: {', '.join(EMBEDDINGS)}, or module:function."


def _embedding(value: Any) -> Any:
    if callable(value):
        return name_of(value)
    name = str(value)
    if name.replace("_", "-") in EMBEDDINGS:
        return name.replace("_", "-")
    if name not in PASSED and not re.fullmatch(r"[\w.]+:[\w.]+", name):
        raise ValueError(f"must be one of {', '.join(EMBEDDINGS)}, or module:function")
    return name


EmbeddingName = Annotated[str, BeforeValidator(_embedding)]
Source = Annotated[str, BeforeValidator(lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value)]
Positive = Annotated[float, Field(gt=0)]


class Guided(Training):
    """What es, trpo and imitate share."""

    method: ClassVar[str]

    env: str = Field(description=ABOUT_ENV)
    env_kwargs: Arguments = Field({}, description="Arguments of the environment, as a JSON object.")
    ignore: Columns = Field((), description="Observation columns that the policy cannot see, such as 0,1 or none.")
    episode_steps: Count | None = Field(None, description="Length of a training episode, if less than the usual.")
    embedding: EmbeddingName = Field("final-state", description=ABOUT_EMBEDDING)
    features: Features | None = Field(
        None, description="What state embeddings read. By default the observation; for final-state, any position."
    )
    estimator: Literal["dual", "projected", "sliced", "exact", "particle"] = Field(
        "dual", description="Of the Wasserstein distance: dual, projected, sliced, exact or particle."
    )
    cost_scale: Positive | None = Field(None, description="Distance between embeddings that costs 1; from the data.")
    bandwidth: Positive | None = Field(None, description="Of the dual's random features. By default, the cost scale.")
    smoothing: float = Field(0.1, ge=0.01, description="The dual's entropy weight, in units of cost.")

    @property
    def variant(self) -> str:
        """The method's name, which for a baseline says that no Wasserstein distance steered it."""
        steered_by = getattr(self, "regulariser", getattr(self, "region", "wasserstein"))
        return {"wasserstein": "", "none": "plain-"}.get(steered_by, f"{steered_by}-") + self.method


class Evolving(Guided):
    """What es and imitate share."""

    simulations: Count = Field(32, le=2**12, multiple_of=2, description="Size of the population, an even number.")
    hidden: Widths = Field((16, 16), description="Widths of the hidden layers, or none.")
    learning_rate: float = Field(1, gt=0, description="Share of the way to its best members that the policy moves.")
    first_noise: Positive = Field(
        0.8, description="Spread of the population at first, as a change in a layer's output."
    )
    last_noise: Positive = Field(0.1, description="Its spread at the end.")
    weight: float | None = Field(None, ge=0, description="Reward for one unit of cost; from the data.")
    weight_decay: Share = Field(0, description="Share by which the policy's weights shrink in each generation.")
    caution: float = Field(0, ge=0, description="Tilt penalty: the training cost, in reward, of each step near a fall.")


class Exploring(Evolving):
    """Learn a task by evolution strategies that are also paid to behave unlike earlier generations."""

    method = "es"

    regulariser: Literal["wasserstein", "none", "nsr", "kl", "js", "hellinger", "tv"] = Field(
        "wasserstein", description="wasserstein, or a baseline: none (plain ES), nsr, kl, js, hellinger or tv."
    )
    exploration: float = Field(
        0.7, ge=0, le=0.9, description="Leading share of the budget in which the regulariser acts."
    )
    first_episode_steps: Count | None = Field(
        None, description="Length of the first episodes, if shorter; it grows to the usual by half of the budget."
    )


class Imitating(Evolving):
    """Learn a policy whose trajectories are close to demonstrations in Wasserstein distance."""

    method = "imitation"

    demos: Source = Field(description="A .csv or .npz file, a Minari dataset, or a policy or library to roll out.")
    skill: int | None = Field(None, ge=0, description="The skill to roll out, where demos is a library.")
    demo_episodes: Count | None = Field(
        None, le=10_000, description="Episodes to use. By default 5 are rolled out, and up to 200 of a file."
    )
    embedding: EmbeddingName = Field("state-visits", description=ABOUT_EMBEDDING)
    task_weight: float = Field(0, ge=0, description="Weight of the environment's reward; the paper's is 1.")


class TrustRegionTraining(Guided, OnPolicy):
    """Learn a task by TRPO with a Wasserstein trust region."""

    method = "trpo"

    embedding: EmbeddingName = Field("actions", description=ABOUT_EMBEDDING)
    region: Literal["wasserstein", "kl"] = Field("wasserstein", description="wasserstein, or kl for standard TRPO.")
    radius: Positive | None = Field(
        None, description="Size of the region: 0.02 of KL, or for Wasserstein a jitter of 0.17 of the first noise."
    )
    damping: float = Field(0.3, ge=0, description="Added to the curvature, so that little-known directions stay put.")
    segment_steps: Count = Field(16, description="Length of the stretches of trajectory that are embedded.")
    first_noise: Positive = Field(1, description="Exploration noise at first, in half action ranges; it is learned.")
    weight_noise: float = Field(0, ge=0, description="First noise of each weight, also learned; 0.017 is NoisyNet.")
    simulations: Count = Field(16, le=2**12, description="Parallel environments.")
    rollout_steps: Count = Field(64, le=2**12, description="Steps of each simulation between updates.")
    epochs: Count = Field(6, description="The critic's passes over each rollout.")
    minibatches: Count = Field(8, description="Gradient steps in each pass.")
    discount: float = Field(0.99, gt=0, lt=1, description="Discount for each environment step.")
    gae_lambda: Share = Field(
        0.95, description="GAE's lambda: how far advantages rely on later rewards, not the critic."
    )
