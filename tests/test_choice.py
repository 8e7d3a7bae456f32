"""The distance decides: it picks well among known samples, and with noise in its place a library is worse."""

from itertools import combinations

import pytest
import torch
from test_learning import closest_pair, grow
from test_steering import SMALL

from wurl.skills.discovery import choice

LINE = torch.tensor([0, 0.1, 3, 3.2, 4.5, 6, 6.1, 9])


def worth(points, sharpness=6):
    return choice.utilities((points[:, None] - points).abs(), sharpness)


def test_together_they_take_the_best_set_that_there_is():
    best = max(combinations(LINE.tolist(), 4), key=lambda four: torch.tensor(four).diff().min())
    assert sorted(LINE[choice.choose(worth(LINE), [], 4)].tolist()) == list(best) == [0, 3, 6, 9]


def test_one_at_a_time_each_takes_the_widest_gap():
    assert choice.choose(worth(LINE), [0, 7], 1) == [4]


def test_a_refined_skill_replaces_its_original_only_where_it_is_farther():
    points = torch.tensor([0, 4, 8, 1, 9.0])
    assert choice.choose_versions(worth(points), [1], [(0, 3), (2, 4)]) == [0, 4]


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"env": "Table-v0", **SMALL}, id="goal"),
        pytest.param({"steps": 150_000}, id="point"),
        pytest.param({"env": "wurl/TreeMaze-v0", "steps": 60_000}, id="maze", marks=pytest.mark.slow),
        pytest.param({"env": "Reacher-v5", "steps": 20_000}, id="arm", marks=pytest.mark.slow),
        pytest.param({"env": "wurl/PointBilliard-v0", "steps": 30_000}, id="object", marks=pytest.mark.slow),
        pytest.param({"env": "wurl/Ant-v0", "steps": 300_000, "draft": 1}, id="body", marks=pytest.mark.slow),
    ],
)
def test_with_noise_for_a_distance_the_library_is_worse(options):
    growth = grow(skills=6, per_stage=6, refine=0, **options)
    chosen = closest_pair(growth)

    placement = growth.placement
    by_chance = []
    for seed in range(5):  # the same network and candidates, which saves training again
        noise = torch.cdist(*[torch.rand(len(placement.samples), 8, generator=torch.Generator().manual_seed(seed))] * 2)
        placement.distances, placement.chosen = noise, []
        placement.add(6, growth.collector, growth.space, growth.provenance, lambda _: None)
        growth.samples = placement.samples[placement.chosen]
        by_chance.append(closest_pair(growth))
    assert sum(by_chance) / 5 < 0.7 * chosen
