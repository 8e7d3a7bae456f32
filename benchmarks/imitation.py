"""Imitating a Swimmer expert, which plain ES trains first, from five of its episodes."""

import tempfile
from pathlib import Path

import numpy as np
from common import FIVE_SEEDS, Table, arguments
from policies import COLUMNS, learn, summary

from wurl.skills.guided.options import Exploring, Imitating
from wurl.skills.returns import score_policy

ENV, SHORT = "Swimmer-v5", 64_000  # steps at which plain ES is still learning
ROWS = {
    "states-alone": (Imitating, {"demos": "states.npz"}),
    "short-states-alone": (Imitating, {"demos": "states.npz", "steps": SHORT}),
    "short-paper": (Imitating, {"demos": "expert.onnx", "embedding": "reward-to-go", "task_weight": 1, "steps": SHORT}),
    "short-states-and-reward": (Imitating, {"demos": "states.npz", "task_weight": 1, "steps": SHORT}),
    "short-plain-es": (Exploring, {"regulariser": "none", "steps": SHORT}),
}

chosen = arguments(__doc__, ROWS)
table = Table("Row", *COLUMNS, "Of the expert's")
expert = learn(Exploring(env=ENV, regulariser="none", seed=100))
table.row("expert", *summary([expert]), "")
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "expert.onnx").write_bytes(expert.model.content)
    _, shown = score_policy(expert.model.act, ENV, {}, seed=99, episodes=5)
    np.savez(Path(folder, "states.npz"), observations=shown.state[..., : expert.model.observation_size])
    for row in chosen.rows:
        model, given = ROWS[row]
        given = given | ({"demos": Path(folder, given["demos"])} if "demos" in given else {})
        runs = [learn(model(env=ENV, seed=seed, **given)) for seed in chosen.seeds or FIVE_SEEDS]
        table.row(row, *summary(runs), f"{np.mean([run.mean_return for run in runs]) / expert.mean_return:.0%}")
