"""Skills with position features and default options, scored from the exported file in the unmodified environment."""

from common import arguments, by_method, compare

ROWS = {
    "ant-2": {"env": "wurl/Ant-v0", "minutes": 2},
    "ant-2-staged": {"env": "wurl/Ant-v0", "minutes": 2, "options": {"per_stage": 2}},
    "ant-15": {"env": "wurl/Ant-v0", "minutes": 15, "seeds": 1},
    "stock-ant-48": {"env": "Ant-v5", "skills": 48, "minutes": 30, "seeds": 1},
    "cheetah": {"env": "HalfCheetah-v5", "minutes": 1},
    "hopper": {"env": "Hopper-v5", "minutes": 2},
    "swimmer": {"env": "Swimmer-v5", "minutes": 1},
    "walker": {"env": "Walker2d-v5", "minutes": 2},
}

chosen = arguments(__doc__, ROWS)
for row in chosen.rows:
    for cell in by_method(compare(row, chosen, **{"methods": "apwd", "seeds": 3} | ROWS[row]))["apwd"]:
        print(cell["seed"], cell["scores"])
