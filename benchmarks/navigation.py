"""Meta-PPO on wurl/AntNavigation-v0, with the library that `velocities.py --rows ant` registers."""

from common import SEEDS, Table, arguments

import wurl

ROWS = {"navigation": {}, "goal-blind": {"ignore": "29-114"}}  # the paper's controller is not shown the goal

chosen = arguments(__doc__, ROWS)
table = Table("Controller", "Seed", "Steps", "Return", "Its deviation", "Steps an episode")
for row in chosen.rows:
    for seed in SEEDS[: chosen.seeds]:
        result = wurl.train_controller("velocities-ant", name=row, seed=seed, minutes=chosen.minutes or 1, **ROWS[row])
        table.row(row, seed, result["steps"], *result["scores"].values())
