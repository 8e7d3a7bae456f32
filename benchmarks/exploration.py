"""Wasserstein-regularised ES and its baselines, at equal steps, on the two walls and on Swimmer with four pairs."""

from common import arguments, by_method, compare, returns

import wurl

ROWS = {
    "point-wall": {"env": "wurl/PointWall-v0", "methods": "es,plain-es,nsr-es,noisy-trpo", "steps": 1_000_000},
    "ant-wall": {"env": "wurl/AntWall-v0", "methods": "es"},
    "ant-wall-baselines": {"env": "wurl/AntWall-v0", "methods": "plain-es,nsr-es", "seeds": 1},
    "ant-wall-noisy": {"env": "wurl/AntWall-v0", "methods": "noisy-trpo", "seeds": 1},
    "swimmer": {"env": "Swimmer-v5", "methods": "es,plain-es,nsr-es,kl-es,js-es,hellinger-es,tv-es"},
}
PASSED = {"wurl/PointWall-v0": (14.3, -600), "wurl/AntWall-v0": (5.3, -4120)}  # a final x and a return to exceed

chosen = arguments(__doc__, ROWS)
for row in chosen.rows:
    for method, cells in by_method(compare(row, chosen, episodes=10, **ROWS[row])).items():
        print(f"{method}: {returns(cells)}")
        if wall := PASSED.get(ROWS[row]["env"]):
            ends = [(wurl.show(cell["reference"])["route"][-1][0], cell["scores"]["return"]) for cell in cells]
            print(f"  {sum(x > wall[0] and paid > wall[1] for x, paid in ends)} of {len(ends)} pass the wall")
