"""Ten skills on environments with no preset, played from the exported file in plain Gymnasium."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from common import SEEDS, Table, arguments

import wurl
from wurl.estimators import exact_wasserstein
from wurl.pipeline.jobs.library import LibraryJob
from wurl.skills.config.options import Pretraining
from wurl.skills.evaluation.verdicts import constant_actions

ROWS = {  # the id, the steps of an episode, the columns that are scored, and how near counts as reaching a command
    "pendulum": ("Pendulum-v1", 200, [0, 1, 2], 0.5),
    "car": ("MountainCarContinuous-v0", 200, [0, 1], 0.05),
    "discrete-car": ("MountainCar-v0", 200, [0, 1], 0.05),
    "reacher": ("Reacher-v5", 50, [0, 1, 2, 3], 0.2),
    "tree-maze": ("wurl/TreeMaze-v0", 100, [0, 1], 0.05),
    "maze": ("robotics:PointMaze_Medium-v3", 400, [0, 1], 0.45),
    "fetch-reach": ("robotics:FetchReach-v4", 50, [0, 1, 2], 0.02),
    "fetch-push": ("robotics:FetchPush-v4", 50, [0, 1, 2], 0.05),
    "pusher": ("Pusher-v5", 100, [17, 18, 19], 0.05),
    "large-maze": ("robotics:PointMaze_Large-v3", 400, [0, 1], 0.45),
    "cart-pole": ("CartPole-v1", 400, [0, 2], 0.2),
    "hand": ("robotics:HandReach-v3", 50, list(range(15)), 0.03),
}
OPTIONS: dict[str, dict[str, Any]] = {"pusher": {"features": "body:object"}}
EPISODES, STATES, COMMANDS = 20, 400, 40


def episode(env: gymnasium.Env, act: Callable[[np.ndarray], Any], seed: int, steps: int) -> np.ndarray:
    observation, _ = env.reset(seed=2**33 + seed)
    observations = []
    while len(observations) < steps:
        observation, _, terminated, truncated, _ = env.step(act(observation))
        observations.append(observation)
        if terminated or truncated:
            break
    return np.array(observations)


def apart(env: gymnasium.Env, skills: list[Callable], steps: int, columns: list[int]) -> str:
    """The exact W1 to the nearest skill, and that of the closest pair. Every skill has the same starts."""
    samples = []
    for act in skills:
        states = np.concatenate([episode(env, act, seed, steps) for seed in range(EPISODES)])[:, columns]
        samples.append(states[np.random.default_rng(0).permutation(len(states))[np.arange(STATES) % len(states)]])
    points = torch.tensor(np.array(samples))
    first, second = torch.triu_indices(len(skills), len(skills), 1)
    distances = torch.full((len(skills), len(skills)), torch.inf, dtype=torch.float64)
    distances[first, second] = distances[second, first] = exact_wasserstein(points[first], points[second]).double()
    return f"{distances.amin(1).mean():.3g} / {distances.min():.3g}"


def misses(env: gymnasium.Env, library: Any, steps: int, names: list[str], scored: list[int]) -> np.ndarray:
    """How near it comes to the environment's own goals, or else to far-flung places that it passed in training."""
    commanded = library.metadata["command_space"]["names"]
    columns = [names.index(name) for name in commanded] if set(commanded) <= set(names) else scored
    places = np.random.default_rng(0).permutation(library.steerable.metadata["candidates"])[:COMMANDS]
    if commanded[0].startswith("achieved_goal"):
        goal = [names.index(name.replace("achieved", "desired")) for name in commanded]
        places = np.array([env.reset(seed=2**33 + seed)[0][goal] for seed in range(COMMANDS)])
    paths = [episode(env, partial(library.act, command=place), seed, steps) for seed, place in enumerate(places)]
    return np.array(
        [np.linalg.norm(path[:, columns] - to, axis=1).min() for path, to in zip(paths, places, strict=True)]
    )


def ends(row: str, env: gymnasium.Env, library: Any, steps: int) -> str:
    """Where there is a flag or a leaf to reach."""
    paths = (episode(env, partial(library.act, skill=skill), 0, steps) for skill in range(10))
    if row.endswith("car"):
        return f"; {sum(path[:, 0].max() >= env.get_wrapper_attr('goal_position') for path in paths)} reach the flag"
    if row == "tree-maze":
        return f"; {len({round((x - 0.1) / 0.6) for path in paths for x, y, *_ in path if y > 1.8})} leaves"
    return ""


chosen = arguments(__doc__, ROWS)
table = Table("Row", "Seed", "Steps", "Seconds", "Nearest / closest", "Constant actions", "Median miss", "Reached")
for row in chosen.rows:
    name, steps, columns, near = ROWS[row]
    control = ""
    for seed in SEEDS[chosen.first : chosen.seeds]:
        options = {"env": name, "seed": seed, "episodes": 3, "name": f"places-{row}"} | OPTIONS.get(row, {})
        result = LibraryJob.execute(Pretraining.parse(options), reuse=True)
        library = wurl.load(result["reference"])
        env = gymnasium.wrappers.FlattenObservation(gymnasium.make(name))
        scores = apart(env, [partial(library.act, skill=skill) for skill in range(10)], steps, columns)
        held = [lambda _, action=action: action for action in constant_actions(env.action_space, 10)]
        control = control or apart(env, held, steps, columns)
        missed = misses(env, library, steps, result["observation_space"]["names"], columns)
        reached = f"{(missed < near).mean():.0%} within {near}"
        reached += ends(row, env, library, steps)
        table.row(row, seed, result["steps"], result["seconds"], scores, control, f"{np.median(missed):.2g}", reached)
