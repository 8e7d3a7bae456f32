"""The WURL paper's Table 3 and Figure 5: four estimators between two unit Gaussians of 100 samples each."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from common import FIVE_SEEDS, Table, best_time
from matplotlib.figure import Figure

from wurl.estimators import projected_wasserstein, sliced_wasserstein
from wurl.skills.config.options import Pretraining
from wurl.skills.config.parts import part_of
from wurl.skills.rewards.base import RewardConfig, Widths
from wurl.skills.rewards.potentials import TF1, TF2

STEPS, DRAWS = 200, 200
DUALS = {"TF1": TF1, "TF2": TF2}
PRIMALS = {"SWD": lambda x, y: sliced_wasserstein(x, y), "PWD": lambda x, y: projected_wasserstein(x, y, order=2)}


def gaussians(gap: float, width: int, seed: int) -> torch.Tensor:
    samples = torch.randn(2, 100, width, generator=torch.Generator().manual_seed(seed))
    samples[1, :, 0] += gap
    return samples


def ascent(name: str, samples: torch.Tensor) -> Iterator[float]:
    """The estimate after every fifth step."""
    potentials = DUALS[name](
        part_of(Pretraining(model_steps=5), RewardConfig), Widths(samples.shape[2], 0), torch.Generator().manual_seed(0)
    )
    while True:
        potentials.fit(samples[:, None])
        yield potentials.estimate(samples).item()


def curve(name: str, gap: float, width: int = 4, seed: int = FIVE_SEEDS[0]) -> np.ndarray:
    return np.array(list(islice(ascent(name, gaussians(gap, width, seed)), STEPS // 5)))


torch.set_num_threads(1)
table = Table("Means apart", "Estimator", "Estimate", "Its deviation", "Milliseconds")
for gap in (2, 16, 64):
    for name in DUALS:
        start, values = time.perf_counter(), [curve(name, gap, seed=seed)[-1] for seed in FIVE_SEEDS]
        table.row(gap, name, f"{np.mean(values):.3g}", f"{np.std(values):.2g}", 200 * (time.perf_counter() - start))
    for name, estimator in PRIMALS.items():
        values = [estimator(*gaussians(gap, 4, 101 + draw)) for draw in range(DRAWS)]
        seconds = best_time(partial(estimator, *gaussians(gap, 4, 101)))
        table.row(gap, name, f"{np.mean(values):.4g}", f"{np.std(values):.2g}", 1000 * seconds)

figure = Figure(figsize=(12, 3.4), layout="constrained")
converging, training, linear = figure.subplots(1, 3)
widths, gaps = [2, 8, 32, 128], [2, 8, 16, 32, 64]
for name in DUALS:
    curves = [curve(name, 16, width) for width in widths]
    converging.plot(widths, [5 + 5 * np.argmax(own >= 0.99 * own[-1]) for own in curves], "o-", label=name)
    training.plot(range(5, STEPS + 1, 5), curve(name, 16) / curve(name, 16)[-1], label=name)
estimates = {name: [curve(name, gap)[-1] for gap in gaps] for name in DUALS}
estimates |= {name: [estimator(*gaussians(gap, 4, 101)) for gap in gaps] for name, estimator in PRIMALS.items()}
for name, values in estimates.items():
    linear.loglog(gaps, values, "o-", label=name)
converging.set(xscale="log", xlabel="Dimensions", ylabel="Steps to 99% of the last estimate")
training.set(xlabel="Steps", ylabel="Share of the last estimate")
linear.set(xlabel="Distance between the means", ylabel="Estimate")
linear.minorticks_off()
figure.legend(*linear.get_legend_handles_labels(), loc="outside right upper")
Path("results").mkdir(exist_ok=True)
figure.savefig("results/estimates.png")
