"""Libraries of whatever travels, with default options, scored from the exported file in the unmodified environment."""

import tempfile
from pathlib import Path

from common import SEEDS, Table, arguments

from wurl.pipeline.jobs.library import LibraryJob
from wurl.skills.config.options import Pretraining

ROWS = {
    "freerun": {},
    "freerun-plain": {"steering": "none"},
    "hopper": {"env": "Hopper-v5"},
    "walker": {"env": "Walker2d-v5"},
    "ant": {"env": "wurl/Ant-v0", "minutes": 2},
    "ant-plain": {"env": "wurl/Ant-v0", "minutes": 2, "steering": "none"},
    "cheetah": {"env": "HalfCheetah-v5", "minutes": 1},
    "swimmer": {"env": "Swimmer-v5", "minutes": 1},
    "humanoid": {"env": "Humanoid-v5"},
    "stock-ant-48": {"env": "Ant-v5", "skills": 48, "minutes": 30},
    "quadruped-48": {"skills": 48, "minutes": 30},
}
ONE_SEED = {"ant-plain", "cheetah", "swimmer", "humanoid", "stock-ant-48", "quadruped-48"}


def dm_quadruped(folder: Path) -> str:
    """dm_control's model as its tasks of walking and running load it: no walls, ball or terrain."""
    from dm_control.suite import common, quadruped

    for name, content in (common.ASSETS | {"quadruped.xml": quadruped.make_model(floor_size=100)}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return str(folder / "quadruped.xml")


def apart(scores: dict[str, float]) -> str:
    return f"{scores['nearest_wd']:.3g} / {scores['closest_pair_wd']:.3g}, {scores['coverage']:.0f} cells"


chosen = arguments(__doc__, ROWS)
table = Table("Row", "Seed", "Steps", "Seconds", "Nearest / closest", "Constant actions", "Falls", "Chained", "Speeds")
for row in chosen.rows:
    for seed in SEEDS[chosen.first : chosen.seeds or (1 if row in ONE_SEED else None)]:
        with tempfile.TemporaryDirectory() as folder:
            options = ROWS[row] | ({"env": dm_quadruped(Path(folder))} if row == "quadruped-48" else {})
            if chosen.minutes or chosen.steps:
                options |= {"minutes": chosen.minutes, "steps": chosen.steps}
            result = LibraryJob.execute(Pretraining.parse(options | {"seed": seed, "name": f"velocities-{row}"}))
        scores = result["scores"]
        on_a_line = result["axes"] == ["x"]
        speeds = sorted(card["speed"] * (-1 if on_a_line and card["heading"] else 1) for card in result["skills"])
        falls = (f"{scores[name]:.0%}" for name in ("fall_rate", "chaining_fall_rate"))
        spent = result["steps"], result["seconds"]
        control = f"{apart(result['constant_actions'])}, {result['constant_actions']['fall_rate']:.0%} fall"
        table.row(row, seed, *spent, apart(scores), control, *falls, f"{speeds[0]:.1f} to {speeds[-1]:.1f}")
