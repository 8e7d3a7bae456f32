"""The WURL paper's figures and its Table 2, and coverage against METRA. Each row is one `wurl compare`."""

from common import arguments, compare

import wurl

RIVALS = "diayn,diayn-i,dads,dads-i,metra"
GROWN = "apwd:skills=4,apwd:skills=10,apwd,apwd:aggregate=min,apwd:aggregate=mean,diayn:skills=10"
ROWS = {
    "two-skills": {"methods": "apwd,pwd,tf1,tf2,diayn,dads", "skills": 2, "steps": 200_000},
    "ten-skills": {"methods": f"apwd,pwd,{RIVALS}", "steps": 1_000_000},
    "sac-and-learned": {"methods": "apwd:learner=sac,apwd:features=learned", "steps": 1_000_000, "seeds": 2},
    "freerun-navigation": {"methods": "apwd,diayn-i,dads-i", "steps": 1_000_000, "controller": True, "seeds": 2},
    "freerun-growth": {"methods": GROWN, "skills": 24, "steps": 2_400_000, "seeds": 1},
    "maze-growth": {"env": "wurl/TreeMaze-v0", "methods": GROWN, "skills": 24, "steps": 2_400_000, "seeds": 1},
    "maze": {"env": "wurl/TreeMaze-v0", "methods": "apwd"},
    "push": {"env": "wurl/PointPush-v0", "methods": "apwd", "skills": 5, "seeds": 1},
    "billiard": {"env": "wurl/PointBilliard-v0", "methods": "apwd", "seeds": 1},
    "ant-navigation": {
        "env": "wurl/Ant-v0",
        "methods": "apwd,diayn-i,dads-i",
        "minutes": 1.5,
        "controller_options": {"minutes": 0.5},
        "seeds": 1,
    },
    "coverage": {
        "env": "Ant-v5",
        "methods": "apwd,apwd:features=learned,metra",
        "skills": 16,
        "minutes": 3.5,
        "seeds": 1,
    },
}

chosen = arguments(__doc__, ROWS)
for row in chosen.rows:
    cells = compare(row, chosen, **ROWS[row])["cells"]
    for cell in cells if row.startswith("maze") else []:
        leaves = {
            min(3, int(2 * x)) for card in wurl.show(cell["reference"])["skills"] for x, y in card["path"] if y > 1.8
        }
        print(f"{cell['reference']} reaches {len(leaves)} leaves")
