"""From nothing to a controller with default options, beside flat learners at the same time and at twice that."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import onnx
import torch
from common import SEEDS, Table, parser
from stable_baselines3 import PPO, SAC, HerReplayBuffer
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import wurl
from wurl.pipeline.jobs.controller import ControllerJob
from wurl.pipeline.jobs.library import LibraryJob
from wurl.registry import bundles, graphs
from wurl.skills.config.options import ControllerTraining, Pretraining
from wurl.skills.evaluation.verdicts import constant_actions

ROWS = {  # the task, and the skills' environment if that is another
    "pendulum": ("Pendulum-v1", None),
    "car": ("MountainCarContinuous-v0", None),
    "reacher": ("Reacher-v5", None),
    "point-maze": ("robotics:PointMaze_UMaze-v3", None),
    "fetch-push": ("robotics:FetchPush-v4", None),
    "ant-maze": ("robotics:AntMaze_UMaze-v5", "Ant-v5"),
    "large-ant-maze": ("robotics:AntMaze_Large-v5", "Ant-v5"),
    "acrobot": ("Acrobot-v1", None),
    "fetch-slide": ("robotics:FetchSlide-v4", None),
}
PARTS = ["constant", "ppo", "sac"]
EPISODES = 100

Act = Callable[[Any, Any], tuple[Any, Any]]  # from an observation and a memory to an action and the next memory


def scores(task: str, act: Act, flat: bool) -> tuple[str, str]:
    """The mean return and the success rate, in plain Gymnasium."""
    env = gymnasium.make(task)
    env = gymnasium.wrappers.FlattenObservation(env) if flat else env
    returns = np.zeros(EPISODES)
    solved = np.zeros(EPISODES, bool)
    for episode in range(EPISODES):
        observation, info = env.reset(seed=2**33 + episode)
        memory = None
        terminated = truncated = False
        while not (terminated or truncated):
            action, memory = act(observation, memory)
            observation, reward, terminated, truncated, info = env.step(action)
            returns[episode] += reward
            solved[episode] = info.get("is_success", solved[episode] or info.get("success", terminated))
    return f"{returns.mean():.4g}", f"{solved.mean():.0%}" if solved.any() or "robotics" in task else ""


def of_constant_actions(library: Any, file: str) -> str:
    """The same library with ten constant actions for its skills, and no network behind them."""
    skills = bundles.skills_of(library)
    actions = torch.tensor(constant_actions(library.action_space, len(skills)))
    if not library.action_space.shape:
        actions = torch.eye(int(library.action_space.n))[actions]
    zeros = torch.zeros(len(skills), skills.shift.shape[2], actions.shape[1])
    constant = replace(skills, weights=(zeros,), biases=(actions[:, None],), squashed=False)
    metadata = {name: value for name, value in library.metadata.items() if name not in ("command_space", "commands")}
    onnx.save(graphs.library_model(constant, metadata), file)
    return file


def flat_learner(name: str, task: str, seed: int) -> Any:
    """With the library's defaults, but for what its authors advise: normalising for PPO, and HER on a goal task."""
    is_goal = isinstance(gymnasium.make(task).observation_space, gymnasium.spaces.Dict)
    policy = "MultiInputPolicy" if is_goal else "MlpPolicy"
    make = partial(gymnasium.make, task)
    if name == "ppo":
        return PPO(policy, VecNormalize(make_vec_env(make, 8, seed)), n_steps=256, seed=seed, device="cpu")
    env = make_vec_env(make, 1, seed)
    hindsight = {"replay_buffer_class": HerReplayBuffer, "learning_starts": 1001, "gamma": 0.98} if is_goal else {}
    return SAC(policy, env, seed=seed, device="cpu", **hindsight)


def learn_for(model: Any, seconds: float) -> Act:
    end = time.perf_counter() + seconds
    model.learn(10**9, ConvertCallback(lambda *_: time.perf_counter() < end), reset_num_timesteps=False)
    normaliser = model.get_vec_normalize_env()
    return lambda seen, _: model.predict(normaliser.normalize_obs(seen) if normaliser else seen, deterministic=True)


flags = parser(__doc__, ROWS)
flags.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="the peers and the control")
chosen = flags.parse_args()
table = Table("Row", "Seed", "Learner", "Steps", "Seconds", "Return", "Success")
for row in chosen.rows:
    task, home = ROWS[row]
    for seed in SEEDS[chosen.first : chosen.seeds or (1 if row == "large-ant-maze" else None)]:
        given = {"env": home or task, "seed": seed, "episodes": 3, "name": f"places-{row}" if not home else "maze-ant"}
        library = LibraryJob.execute(Pretraining.parse(given), reuse=True)
        given = {"task": task, "seed": seed, "episodes": 3, "name": f"controllers-{row}"}
        own = ControllerJob.execute(ControllerTraining.parse(given | {"library": library["reference"]}), reuse=True)
        seconds = library["seconds"] + own["seconds"]
        spent = f"{library['steps']:,} + {own['steps']:,}", f"{library['seconds']:.0f} + {own['seconds']:.0f}"
        table.row(row, seed, "wurl", *spent, *scores(task, wurl.load(own["reference"]).act, flat=True))
        if "constant" in chosen.parts:
            with tempfile.TemporaryDirectory() as folder:
                file = of_constant_actions(wurl.load(library["reference"]), f"{folder}/constant.onnx")
                given |= {"library": file, "primitives": False, "name": f"controllers-{row}-constant"}
                control = ControllerJob.execute(
                    ControllerTraining.parse(given | {"minutes": own["seconds"] / 60 + 0.2})
                )
            found = scores(task, wurl.load(control["reference"]).act, flat=True)
            table.row(row, seed, "on constant actions", control["steps"], f"{control['seconds']:.0f}", *found)
        for name in (part for part in chosen.parts if part != "constant"):
            model = flat_learner(name, task, seed)
            for turn in range(1, 3 if "robotics" in task else 2):
                act = learn_for(model, seconds)
                table.row(row, seed, name, model.num_timesteps, f"{turn * seconds:.0f}", *scores(task, act, flat=False))
