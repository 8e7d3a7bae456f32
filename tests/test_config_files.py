"""A config file's values arrive as typed."""

import math

import pytest

from wurl import WurlError
from wurl.pipeline.cli.config_file import read_config
from wurl.skills.config.options import Pretraining


def read(folder, text, suffix="yaml"):
    (folder / f"config.{suffix}").write_text(text)
    return read_config(folder / f"config.{suffix}", {})


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("1e-3", 0.001),
        ("1e1", 10.0),
        (".5e3", 500.0),
        ("'.5e3'", ".5e3"),
        ("010", 10),
        ("0o10", 8),
        ("1:30", "1:30"),
        ("no", "no"),
        ("on", "on"),
        ("true", True),
        ("-.inf", -math.inf),
        ("null", None),
        ("=", "="),
        ("2024-05-03", "2024-05-03"),
        ("2024-05-03 10:00:00", "2024-05-03 10:00:00"),
        ("{1: a, '1': b, on: c}", {1: "a", "1": "b", "on": "c"}),
        ("[&a {<<: {x: 1, y: 1}, y: 2}, {<<: *a, z: 3}]", [{"x": 1, "y": 2}, {"x": 1, "y": 2, "z": 3}]),
    ],
)
def test_yaml_is_version_1_2(tmp_path, typed, expected):
    found = read(tmp_path, f"env_kwargs:\n  name: {typed}\n")["env_kwargs"]["name"]
    assert repr(found) == repr(expected)


def test_options_keep_their_usual_spellings(tmp_path):
    options = Pretraining.parse(read(tmp_path, "resume: no\nrest: on\nsteps: 2e5\nseed: 010\nname: 007\nalias: 1e3\n"))
    assert options == Pretraining(resume=False, rest=True, steps=200_000, seed=10, name="007", alias="1e3")


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("yaml", "seed: 1\nseed: 2", "'seed' and 'seed' are duplicates"),
        ("yaml", "env_kwargs: {10: a, 010: b}", "10 and 10 are duplicates"),
        ("yaml", "<<: {skills: 2}\nseed: 1\nseed: 2", "'seed' and 'seed' are duplicates"),
        ("yaml", "per-stage: 1\nPer_Stage: 2", "'per-stage' and 'Per_Stage' are duplicates"),
        ("json", '{"env_kwargs": {"g": 1, "g": 2}}', "'g' and 'g' are duplicates"),
        ("json", '{"per-stage": 1, "per_stage": 2}', "'per-stage' and 'per_stage' are duplicates"),
        ("toml", "per-stage = 1\nper_stage = 2", "'per-stage' and 'per_stage' are duplicates"),
        ("yaml", "env: !!python/name:os.getcwd", "could not determine a constructor"),
        ("yaml", "seed: 1\n---\nseed: 2", "a single document"),
        ("yaml", "seed: 1\nskills: [2", "line 2"),
        ("yaml", "- seed", "must map option names to values"),
    ],
)
def test_a_faulty_file_is_refused_in_one_line(tmp_path, suffix, text, message):
    with pytest.raises(WurlError, match=rf"^cannot read the config .*config\.{suffix}: .*{message}.*$"):
        read(tmp_path, text, suffix)
