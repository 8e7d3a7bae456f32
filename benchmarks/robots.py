"""The example robots with no option but their file, and the quadruped's training rate behind plain Gymnasium."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from common import Table, arguments, by_method, compare, training_rate
from gymnasium.envs.mujoco import MujocoEnv

import wurl
from wurl.skills.config.options import Pretraining
from wurl.skills.envs.catalog import make_env
from wurl.skills.envs.survey import resolved

EXAMPLES = Path(__file__).parents[1] / "examples"
QUADRUPED = resolved(Pretraining(env=str(EXAMPLES / "quadruped.xml"), steps=200_000, device="cpu"))
ROWS = {
    "quadruped": {"env": EXAMPLES / "quadruped.xml", "controller": True},
    "hexapod": {"env": EXAMPLES / "hexapod.xml", "controller": True},
    "quadruped-body": {"env": EXAMPLES / "quadruped.xml", "options": {"frame": "body", "rest": True}},
}


class PlainQuadruped(MujocoEnv):
    """The least that a user would write, with the start, the control period and the fall rule of wurl/Robot-v0."""

    def __init__(self, frame_skip: int, min_height: float, max_tilt: float, **_: Any) -> None:
        super().__init__(str(EXAMPLES / "quadruped.xml"), frame_skip, None)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, self.state_vector().shape, np.float64)
        self.min_height, self.min_upright = min_height, np.cos(np.radians(max_tilt))

    def reset_model(self) -> np.ndarray:
        self.set_state(self.model.key_qpos[0], self.np_random.uniform(-0.05, 0.05, self.model.nv))
        return self.state_vector()

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, float]]:
        self.do_simulation(action, self.frame_skip)
        fallen = self.data.qpos[2] < self.min_height or self.data.xmat[1, 8] < self.min_upright
        return self.state_vector(), 0, bool(fallen), False, {}


gymnasium.register("PlainQuadruped-v0", PlainQuadruped, max_episode_steps=1000)


def rates() -> None:
    robot: Any = make_env(QUADRUPED.env, QUADRUPED.env_kwargs, 1, 0)
    plain = {"env": "robots:PlainQuadruped-v0", "env_kwargs": robot.arguments, "features": (0, 1), "sharing": "weights"}
    # There wurl cannot know the servos, so it gets a noise that moves them as far.
    narrowing = float(np.mean(np.ptp([(own := robot.working_range(QUADRUPED.swing)).low, own.high], 0)))
    narrowing /= float(np.mean(robot.action_space.high - robot.action_space.low))
    plain |= {"swing": 0, "switch_rate": 0, "caution": 0, "first_noise": QUADRUPED.first_noise * narrowing}
    changes = {"By default": {}, "With the model's own time step": {"draft": 0}, "Plain Gymnasium": plain}
    found = {name: training_rate(QUADRUPED.model_copy(update=change)) for name, change in changes.items()}
    table = Table("Training", "Steps a second", "Ratio")
    for name, rate in found.items():
        table.row(name, round(rate), rate / found["Plain Gymnasium"])


if __name__ == "__main__":
    chosen = arguments(__doc__, [*ROWS, "rates"])
    for row in chosen.rows:
        if row == "rates":
            rates()
            continue
        for cell in by_method(compare(row, chosen, methods="apwd", seeds=1, **ROWS[row]))["apwd"]:
            print(cell)
            for card in wurl.show(cell["reference"])["skills"]:
                print({name: value for name, value in card.items() if not isinstance(value, list)})
