"""Imitating a Swimmer expert, which plain ES trains first, from five of its episodes."""

from pathlib import Path

import numpy as np
from common import arguments, by_method, compare, returns

import wurl
from wurl.skills.evaluation.returns import score_policy

ENV, STATES = "Swimmer-v5", "results/states.npz"
ROWS = {
    "states-alone": {"methods": "imitate"},
    "short": {  # steps at which plain ES is still learning
        "steps": 64_000,
        "methods": [
            "plain-es",
            "imitate",
            "imitate:task_weight=1",
            "imitate:task_weight=1:embedding=reward-to-go:demos=results/expert.onnx",
        ],
    },
}

chosen = arguments(__doc__, ROWS)
trained = wurl.es(env=ENV, regulariser="none", seed=100, episodes=10, name="swimmer-expert")
print(f"The expert scores {trained['scores']['return']:.0f}")
expert = wurl.load(Path(wurl.export(trained["reference"], "results/expert.onnx")["output"]))
_, shown = score_policy(expert.act, ENV, {}, seed=99, episodes=5)
np.savez(STATES, observations=shown.state[..., : expert.observation_size])
for row in chosen.rows:
    result = compare(f"imitation-{row}", chosen, env=ENV, episodes=10, options={"demos": STATES}, **ROWS[row])
    for method, cells in by_method(result).items():
        print(f"{method}: {returns(cells)}")
