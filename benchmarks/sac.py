"""SAC updates a second for each network of 113 inputs and 2 x 256 units, at batch 128, beside Stable-Baselines3."""

from functools import partial

import gymnasium
import torch
from common import Table, best_time
from stable_baselines3 import SAC

from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.survey import resolved

ENV, UPDATES = "wurl/Ant-v0", 100


def ours(skills: int) -> float:
    given = {"env": ENV, "features": "observation", "ignore": "none", "hidden": (256, 256), "batch": 128}
    growth = Growth(
        resolved(Pretraining(learner="sac", skills=max(2, skills), per_stage=skills, device="cpu", **given))
    )
    assert growth.sharing
    learner = growth.sharing.next_learner(range(skills))
    behaviour = learner.behaviour(0)
    learner.update(growth.collector.collect(behaviour, 16), behaviour, 0)
    return UPDATES * skills / best_time(lambda: [learner.step(0) for _ in range(UPDATES)])


def theirs(threads: int) -> float:
    torch.set_num_threads(threads)
    agent = SAC("MlpPolicy", gymnasium.make(ENV), buffer_size=10_000, learning_starts=1000, device="cpu").learn(1000)
    return UPDATES / best_time(partial(agent.train, UPDATES, batch_size=128))


cores = torch.get_num_threads()
rates = {f"wurl, {skills} at once": ours(skills) for skills in (1, 10)}
peers = {f"Stable-Baselines3, {threads} threads": theirs(threads) for threads in {1, cores}}
table = Table("Learner", "Updates a second for each network", "Times the fastest peer")
for name, rate in (rates | peers).items():
    table.row(name, round(rate), rate / max(peers.values()))
