"""Meta-PPO on wurl/AntNavigation-v0, with the library that `locomotion.py --rows ant-15` registers."""

from common import Table, arguments, runs

import wurl

ROWS = {
    "navigation": {"minutes": 5},
    "goal-blind": {"minutes": 5, "ignore": "29-114"},  # like the paper's controller, it is not shown the goal
}

chosen = arguments(__doc__, ROWS)
table = Table("Controller", "Minutes", "Seed", "Steps", "Return", "Its deviation", "Steps an episode")
for row, options in runs(chosen, ROWS):
    result = wurl.train_controller("benchmark-ant-15", **options)
    table.row(row, options["minutes"], options["seed"], result["steps"], *result["scores"].values())
