"""Stable-Baselines3's PPO choosing among skills, on goals of your own.

wurl pretrain
python examples/sb3_on_skills.py freerun
"""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import wurl

task = gymnasium.make("wurl/Navigation-v0", env="wurl/FreeRun-v0", goals=[(4, 0), (4, 4)], max_episode_steps=200)
env = Monitor(wurl.SkillWrapper(task, wurl.load(sys.argv[1]), horizon=20))
agent = PPO("MlpPolicy", env, n_steps=200, batch_size=50, learning_rate=2e-3, gamma=0.9, seed=0, device="cpu")
agent.learn(2000)
print(f"Return {evaluate_policy(agent, env, n_eval_episodes=1)[0]:.0f} of 100")
