"""How far each skill's states are from those of a recorded trajectory."""

import numpy as np
import torch

from wurl.errors import WurlError
from wurl.estimators import exact_wasserstein
from wurl.pipeline.commands.options import Finding
from wurl.pipeline.jobs.demonstrations import SUFFIXES, read_demos
from wurl.pipeline.jobs.environments import chosen_env
from wurl.registry.runtime import Library
from wurl.skills.config.parsing import feature_names
from wurl.skills.envs.base import BatchEnv
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import feature_columns
from wurl.skills.evaluation.trajectories import as_policy
from wurl.skills.guided.episodes import Episodes
from wurl.skills.rewards.sketches import resample
from wurl.skills.training.collector import collect_episodes

EPISODES = 3
STATES = 300


def gaps_from_file(library: Library, given: Finding) -> list[float]:
    """Exact W1 from fresh episodes as long as the file's. Positions count from where each episode starts."""
    demos = read_demos(str(given.like), allow_positions=True)
    if demos is None:
        raise WurlError(f"{given.like} must be a file ending in one of {', '.join(SUFFIXES)}")
    width = demos[0].arrays["observations"][0].size
    recorded = [torch.from_numpy(demo.states(width)) for demo in demos]
    name, kwargs = chosen_env(library, given.reference, given.env, given.env_kwargs)
    steps = min(max(demo.steps for demo in demos), library.metadata["episode_steps"])
    env = make_env(name, kwargs, EPISODES * len(library), 0, at_most=steps, position=library.metadata.get("position"))
    position = list(env.position_columns)
    is_position = demos[0].is_position or width != env.observation_size
    if is_position and width != len(position):
        wanted = f"{env.observation_size} observation columns" + f" or {len(position)} of position" * bool(position)
        raise WurlError(f"{given.like} has {width} columns, but these skills have {wanted}")
    columns = position if is_position else _observed_features(env, library.metadata["features"])
    rollout = collect_episodes(env, as_policy(env, library.act, np.arange(len(library)).repeat(EPISODES)))
    env.close()

    def sample(episodes: list[torch.Tensor]) -> torch.Tensor:
        return resample(torch.cat([states[1:] - states[0] * is_position for states in episodes]), STATES)

    batch = Episodes.first_of(rollout)
    played = [states[: length + 1, columns] for states, length in zip(batch.states, batch.lengths, strict=True)]
    skills = torch.stack([sample(played[first : first + EPISODES]) for first in range(0, len(played), EPISODES)])
    target = sample(recorded) if is_position else sample(recorded)[:, columns]
    return exact_wasserstein(skills, target).tolist()


def _observed_features(env: BatchEnv, features: str | list[int]) -> list[int]:
    """The features' columns, or the whole observation if it lacks some of them, since a file then does too."""
    measured = any(":" in name.removeprefix("key:") or name.startswith("motion") for name in feature_names(features))
    columns = feature_columns(env, "observation" if measured else features)
    return columns if max(columns) < env.observation_size else list(range(env.observation_size))
