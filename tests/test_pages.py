"""What a visitor to the registry reads, and what a map shows."""

import pytest
import torch
from conftest import TESTS

import wurl
from wurl.registry import pages
from wurl.registry.bundles import annotated
from wurl.registry.descriptions import describe
from wurl.registry.store import Store
from wurl.skills.envs.catalog import make_env
from wurl.skills.evaluation.standing import without_idle_headings
from wurl.skills.evaluation.trajectories import Trace
from wurl.skills.training.collector import collect

BODY = {"observation_space": {"names": ["qpos.root[2]"]}, "control_period": 0.05, "axes": ["x", "y"]}
MOVING = {"distance": 20, "speed": 2.04, "heading": 131.6, "forward": -1.2, "sideways": 0.05, "turn": -40}


@pytest.mark.parametrize(
    ("card", "metadata", "sentence"),
    [
        (MOVING, BODY, "Goes towards -x +y (132°) at 2 m/s."),
        (MOVING | {"heading": 180}, {"axes": ["x"]}, "Goes towards -x at 2 units/step."),
        (MOVING, BODY | {"frame": "body", "skills": [MOVING]}, "Goes backwards at 1.2 m/s, and turns right at 40°/s."),
        (MOVING | {"heading": None, "fall_rate": 0.2}, BODY, "Stays near its start, and falls in 20% of episodes."),
        ({"path": [[0], [3], [3], [3]]}, {"axes": ["angle"]}, "Brings angle to 3, and holds there."),
        ({"path": [[0], [3], [-1], [3]]}, {"axes": ["angle"]}, "Ends up moving with angle between -1 and 3."),
        ({"path": "text"}, {}, ""),
    ],
)
def test_a_skill_in_plain_words(card, metadata, sentence):
    assert describe(card, metadata) == sentence


def test_a_skill_that_stands_has_no_heading():
    cards = without_idle_headings([{"distance": 9, "heading": 10}, {"distance": 0.2, "heading": 77}])
    assert [card["heading"] for card in cards] == [10, None]


def test_a_version_links_to_its_files_and_its_library(demo):
    store = Store()
    text = store.find("freerun/1").description
    assert text.count("**Skill ") == 10
    assert "lower is better; constant actions: 0)" in text
    assert all(name in text for name in ("model/model.onnx)", "report.html)", "trajectories.png)", "skills/"))
    assert "(#/models/freerun/versions/1)" in store.find("freerun-controller/1").description
    model = store.client.get_registered_model("freerun-controller")
    assert model.description.startswith("Newest: Controller for")
    assert model.tags["verdict"] == "good"


def test_an_imported_version_names_only_its_own_files_and_keeps_a_teams_words():
    store = Store()
    store.client.create_registered_model("brought", description="Ours.")
    wurl.import_file(TESTS / "stored/format-1/controller.onnx", name="brought")
    text = store.find("brought").description
    assert "model/model.onnx)" in text
    assert not any(name in text for name in ("config.json", "report.html", "trajectories.png", "#/models"))
    assert store.client.get_registered_model("brought").description == "Ours."


def test_a_large_librarys_page_fits_in_any_database(library):
    text = pages.page(annotated(library, skills=library.metadata["skills"] * 25), "many/1")
    assert 4500 < len(text) <= 5000
    assert " more\n" in text


@pytest.mark.parametrize(
    ("name", "allowed"),
    [("InvertedDoublePendulum-v5", range(5)), ("Reacher-v5", [0, 1, 2, 3, 8, 9]), ("Acrobot-v1", range(5))],
)
def test_a_map_never_shows_two_velocities(name, allowed):
    env = make_env(name, {}, 8, 0)
    generator = torch.Generator().manual_seed(0)
    rollout = collect(env, lambda _: torch.rand(8, len(env.action_space.low), generator=generator) - 0.5, 50)
    _, axes = Trace.of(env, rollout, list(range(env.observation_size)))
    assert len(axes) == 2
    assert {env.column_names.index(axis) for axis in axes} & set(allowed)


def test_a_map_never_shows_a_quantity_against_itself():
    env = make_env("goal_envs:Twice-v0", {}, 8, 0)
    actions = torch.randn(8, 2, generator=torch.Generator().manual_seed(0)).clamp(-1, 1)
    env.position_columns = ()
    _, axes = Trace.of(env, collect(env, lambda _: actions, 20), list(range(env.observation_size)))
    assert sorted(env.column_names.index(axis) % 4 for axis in axes) == [0, 1]
