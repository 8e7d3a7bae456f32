"""Skills with position features and default options, scored from the exported file in the unmodified environment."""

from common import Table, arguments, runs

import wurl

ROWS = {
    "ant-2": {"env": "wurl/Ant-v0", "minutes": 2},
    "ant-2-staged": {"env": "wurl/Ant-v0", "minutes": 2, "per_stage": 2},
    "ant-15": {"env": "wurl/Ant-v0", "minutes": 15},
    "stock-ant-48": {"env": "Ant-v5", "skills": 48, "minutes": 30},
    "cheetah": {"env": "HalfCheetah-v5", "minutes": 1},
    "hopper": {"env": "Hopper-v5", "minutes": 2},
    "swimmer": {"env": "Swimmer-v5", "minutes": 1},
    "walker": {"env": "Walker2d-v5", "minutes": 2},
}

chosen = arguments(__doc__, ROWS)
table = Table("Version", "Minutes", "Seed", "Steps", "Nearest WD", "Closest pair", "DSR", "Cells", "Falls", "Chained")
for _, options in runs(chosen, ROWS):
    result = wurl.pretrain(**options)
    scores = result["scores"]
    table.row(
        result["reference"],
        options["minutes"],
        options["seed"],
        result["steps"],
        *(scores[name] for name in ("nearest_wd", "closest_pair_wd", "dsr", "coverage")),
        *(f"{scores[name]:.0%}" for name in ("fall_rate", "chaining_fall_rate")),
    )
