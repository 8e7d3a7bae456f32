"""How far each skill's states are from those of a recorded trajectory."""

import numpy as np
import torch

from wurl.errors import WurlError
from wurl.estimators import exact_wasserstein
from wurl.pipeline.commands.options import Finding
from wurl.pipeline.jobs.demonstrations import read_trajectories
from wurl.pipeline.jobs.environments import chosen_env
from wurl.registry.runtime import Library
from wurl.skills.config.parsing import feature_names
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.columns import feature_columns
from wurl.skills.evaluation.trajectories import as_policy
from wurl.skills.guided.episodes import Episodes
from wurl.skills.rewards.sketches import resample
from wurl.skills.training.collector import collect_episodes

EPISODES, STATES = 3, 300


def gaps_from_file(library: Library, given: Finding) -> list[float]:
    """Exact W1 from fresh episodes as long as the file's. Positions count from where each episode starts."""
    recorded, is_position = read_trajectories(str(given.like))
    name, kwargs = chosen_env(library, given.reference, given.env, given.env_kwargs)
    steps = min(int(recorded.lengths.max()), library.metadata["episode_steps"])
    env = make_env(name, kwargs, EPISODES * len(library), 0, at_most=steps)
    width, position = recorded.states.shape[-1], list(env.position_columns)
    is_position = is_position or width != env.observation_size
    if is_position and width != len(position):
        wanted = f"{env.observation_size} observation columns" + f" or {len(position)} of position" * bool(position)
        raise WurlError(f"{given.like} has {width} columns, but these skills have {wanted}")
    features = library.metadata["features"]
    measured = any(":" in name.removeprefix("key:") or name.startswith("motion") for name in feature_names(features))
    columns = position if is_position else feature_columns(env, "observation" if measured else features)
    if not is_position and max(columns) >= width:  # the file cannot hold what the observation leaves out
        columns = list(range(width))
    rollout = collect_episodes(env, as_policy(env, library.act, np.arange(len(library)).repeat(EPISODES)))
    env.close()

    def sample(episodes: Episodes, chosen: list[int]) -> torch.Tensor:
        states = episodes.states[..., chosen]
        return resample((states - states[:, :1] * is_position)[:, 1:][episodes.live], STATES)

    played = zip(*(field.split(EPISODES) for field in Episodes.first_of(rollout)), strict=True)
    skills = torch.stack([sample(Episodes(*own), columns) for own in played])
    return exact_wasserstein(skills, sample(recorded, list(range(width)) if is_position else columns)).tolist()
