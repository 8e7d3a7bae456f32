"""A controller loop with only onnxruntime and numpy: always run the skill whose card points at the goal.

wurl pretrain && wurl export freerun --output freerun.onnx
python examples/onnx_controller.py freerun.onnx
"""

import json
import sys

import numpy as np
import onnxruntime

onnxruntime.disable_telemetry_events()
skills = onnxruntime.InferenceSession(sys.argv[1])
cards = json.loads(skills.get_modelmeta().custom_metadata_map["wurl"])["skills"]
headings = np.radians([card["heading"] for card in cards])
velocities = np.array([[card["speed"]] for card in cards]) * np.column_stack([np.cos(headings), np.sin(headings)])


def move(state: np.ndarray, action: np.ndarray) -> np.ndarray:
    """Your robot goes here. This is wurl/FreeRun-v0, whose state is x, y, vx, vy."""
    velocity = 0.98 * state[2:] + 0.1 * action
    velocity /= max(1, np.linalg.norm(velocity))
    return np.concatenate([state[:2] + 0.1 * velocity, velocity])


state = np.zeros(4, np.float32)
goals = [(6, 2), (-3, 5), (0, -4)]
for step in range(1000):
    if np.linalg.norm(goals[0] - state[:2]) < 0.5:
        print(f"Reached {goals.pop(0)} after {step} steps")
        if not goals:
            break
    skill = np.argmax(velocities @ (goals[0] - state[:2]))
    (action,) = skills.run(None, {"observation": state[None], "skill": np.array([skill])})
    state = move(state, action[0])
else:
    sys.exit(f"Did not reach {goals}")
