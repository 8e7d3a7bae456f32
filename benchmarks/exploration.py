"""Wasserstein-regularised ES and its baselines, at equal steps, on the two walls and on Swimmer with four pairs."""

from common import FIVE_SEEDS, Table, arguments
from policies import COLUMNS, learn, summary

from wurl.skills.guided.options import Exploring, TrustRegionTraining

ENVS = {"point": "wurl/PointWall-v0", "ant": "wurl/AntWall-v0", "swimmer": "Swimmer-v5"}
PASSED = {"point": (14.3, -600), "ant": (5.3, -4120)}  # a final x and a return to exceed
ON_WALLS = ["wasserstein", "none", "nsr", "noisy"]
METHODS = {"point": ON_WALLS, "ant": ON_WALLS, "swimmer": ["wasserstein", "none", "nsr", "kl", "js", "hellinger", "tv"]}
ROWS = [f"{task}-{method}" for task, methods in METHODS.items() for method in methods]

chosen = arguments(__doc__, ROWS)
table = Table("Row", *COLUMNS, "Passed the wall")
for row in chosen.rows:
    task, method = row.split("-")
    given = {"env": ENVS[task], "minutes": chosen.minutes, "steps": chosen.steps}
    if method == "noisy":
        model, given = TrustRegionTraining, given | {"region": "kl", "weight_noise": 0.017}
    else:
        model, given = Exploring, given | {"regulariser": method}
    runs = [learn(model.parse(given | {"seed": seed})) for seed in chosen.seeds or FIVE_SEEDS]
    passed = [
        run for run in runs if task in PASSED and run.final_x > PASSED[task][0] and run.mean_return > PASSED[task][1]
    ]
    table.row(row, *summary(runs), f"{len(passed)} of {len(runs)}" if task in PASSED else "")
