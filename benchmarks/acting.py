"""Microseconds for an exported library's action, with Ant-sized networks, as its number of skills grows."""

import timeit
from collections.abc import Callable

import numpy as np
import onnxruntime
from common import Table

from wurl.registry import bundles
from wurl.skills.config.options import Pretraining
from wurl.skills.discovery.growth import Growth
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.survey import resolved


def microseconds(call: Callable[[], object], number: int) -> float:
    return min(timeit.repeat(call, number=number, repeat=7)) / number * 1e6


def row(name: str, count: int) -> list[float]:
    config = resolved(Pretraining(env=name, skills=count, steps=40_000, device="cpu"))
    growth = Growth(config)
    growth.train_stage()
    env, skills = make_env(name, {}, 1, 0), growth.skills
    library, settings = bundles.build_library(skills, config, env), onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    whole, single = (
        onnxruntime.InferenceSession(model.content, settings)
        for model in (library, bundles.single_skill(library, skills, 1))
    )
    one, skill = env.observation.numpy(), np.array([1])
    many, mixed = one.repeat(4096, 0), np.arange(4096) % count
    return [
        microseconds(lambda: single.run(None, {"observation": one}), 2000),
        microseconds(lambda: whole.run(None, {"observation": one, "skill": skill}), 2000),
        microseconds(lambda: library.act(one[0], 1), 2000),
        microseconds(lambda: single.run(None, {"observation": many}), 5),
        microseconds(lambda: whole.run(None, {"observation": many, "skill": mixed}), 5),
    ]


table = Table("Body", "Skills", "One skill's file", "The library's", "library.act", "4,096 rows: one skill", "Mixed")
for name in ("wurl/FreeRun-v0", "Ant-v5"):
    for count in (2, 48):
        table.row(name, count, *(f"{time:,.0f}" if time > 100 else f"{time:.1f}" for time in row(name, count)))
