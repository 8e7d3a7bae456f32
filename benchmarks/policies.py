"""What the benchmarks of ES, TRPO and imitation share: one run without Prefect or MLflow, scored from its export."""

from typing import Any, NamedTuple

import numpy as np

from wurl.pipeline.demonstrations import load_demos
from wurl.registry.bundles import build_policy
from wurl.skills.guided.options import Guided
from wurl.skills.guided.presets import with_preset
from wurl.skills.guided.trainers import TRAINERS, Imitation
from wurl.skills.returns import score_policy

EPISODES = 10


class Run(NamedTuple):
    model: Any
    mean_return: float
    final_x: float
    steps: int
    seconds: float


def learn(options: Guided) -> Run:
    config = with_preset(options)
    trainer = TRAINERS[type(config)](config)
    if isinstance(trainer, Imitation):
        trainer.follow(load_demos(config, trainer.env))
    model = build_policy(trainer.train(), config, trainer.env.observation_size, trainer.env.action_space)
    scores, rollout = score_policy(model.act, config.env, {}, config.seed, EPISODES)
    final_x = rollout.next_state[:, -1, 0].median().item()
    return Run(model, scores["return"], final_x, trainer.budget.steps, trainer.budget.seconds)


def summary(runs: list[Run]) -> list[Any]:
    """The cells under COLUMNS."""
    returns = [run.mean_return for run in runs]
    steps, seconds = np.mean([(run.steps, run.seconds) for run in runs], 0)
    return [round(steps), f"{seconds:.1f}", f"{np.mean(returns):,.0f}", ", ".join(f"{own:.0f}" for own in returns)]


COLUMNS = ["Steps", "Seconds", "Mean return", "Each seed's"]
