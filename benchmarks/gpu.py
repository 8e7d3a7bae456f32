"""The GPU table. It needs neither Prefect nor MLflow. `--device cpu --scale 0.05` tries the script without a GPU."""

import argparse
from collections.abc import Callable
from itertools import product

import ot
import torch
from common import Table, bare_ant_rate, best_time, training_rate

from wurl.estimators import amortized_credit, sliced_wasserstein
from wurl.processes import usable_cores
from wurl.skills.config.options import Pretraining
from wurl.skills.envs.survey import resolved

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--scale", type=float, default=1, help="of every size and time")
chosen = parser.parse_args()
DEVICE, PROJECTIONS, WIDTH = torch.device(chosen.device), 8, 4


def scaled(size: int) -> int:
    return max(2, round(size * chosen.scale))


def seconds(work: Callable[[], object]) -> float:
    """The best of three, so the first call's start-up is left out."""
    return best_time(lambda: (work(), torch.get_device_module(DEVICE).synchronize()))


def configured(**options: object) -> Pretraining:
    return resolved(Pretraining.parse({"device": chosen.device, "minutes": chosen.scale / 4} | options))


print(torch.cuda.get_device_name(DEVICE) if DEVICE.type == "cuda" else "No GPU")
table = Table("Measure", "wurl", "Against", "Ratio", "Goal")

x, y = torch.randn(2, scaled(10**6), 16, device=DEVICE)
ours, theirs = (
    seconds(lambda: sliced_wasserstein(x, y)),
    seconds(lambda: ot.sliced_wasserstein_distance(x, y, None, None, 100, 1)),
)
table.row(f"SWD, {len(x):,} points", f"{1000 * ours:.3g} ms", f"POT, {1000 * theirs:.3g} ms", theirs / ours, "2")

skills = torch.randn(scaled(64), scaled(4096), WIDTH, device=DEVICE)
pairs, sampled = len(skills) ** 2, list(product(skills[:4], repeat=2))
ours = seconds(lambda: amortized_credit(skills[:, None], skills, PROJECTIONS))
loop = seconds(
    lambda: [ot.sliced.sliced_plans(a, b, metric="euclidean", n_projections=PROJECTIONS) for a, b in sampled]
)
theirs = loop * pairs / len(sampled)
name = f"APWD, all pairs of {len(skills)} skills"
table.row(name, f"{1000 * ours:.3g} ms", f"POT, {theirs:.3g} s, from {len(sampled)} pairs", theirs / ours, "20")
# A fused kernel would read both points of each match once, and write each credit once.
least_bytes = 4 * pairs * skills.shape[1] * (2 * PROJECTIONS * WIDTH + 1)
block = torch.empty(scaled(2**28), device=DEVICE)
floor = least_bytes / (2 * block.nbytes / seconds(block.clone))
table.row("The same, over the memory floor", f"{1000 * ours:.3g} ms", f"{1000 * floor:.3g} ms", ours / floor, "")

for steering in ("velocities", "none"):
    config = configured(skills=scaled(64), per_stage=64, simulations=scaled(8192), steering=steering)
    name = f"{config.skills} FreeRun skills, steering {steering}"
    table.row(name, f"{training_rate(config):,.0f} steps/s", "", "", "5,000,000 steps/s")
rate = training_rate(config := configured(env="Ant-v5", draft=0, simulations=80 * len(usable_cores())))
bare = bare_ant_rate(config, scaled(config.episode_steps), 1)
table.row("Ant-v5, stock physics", f"{rate:,.0f} steps/s", f"bare physics, {bare:,.0f}", rate / bare, "0.7")
