"""Demonstrations give the same episodes however they were saved, or a message that names the cause."""

import io
import json
import pickle
import tracemalloc
import zipfile

import gymnasium
import numpy as np
import pandas
import pytest
import torch

from wurl import WurlError
from wurl.pipeline.jobs.demonstrations import load_demos, read_demos
from wurl.skills.config.guided import Imitating
from wurl.skills.envs.catalog import make_env

LENGTHS = [4, 1, 6]
RANDOM = np.random.default_rng(0)
OBSERVATIONS = [RANDOM.normal(size=(steps + 1, 3)).round(3) for steps in LENGTHS]
ACTIONS = [RANDOM.normal(size=(steps, 1)).round(3) for steps in LENGTHS]
REWARDS = [RANDOM.normal(size=steps).round(3) for steps in LENGTHS]
EPISODE = np.arange(3).repeat(LENGTHS)
DONE = np.diff(EPISODE, append=-1) != 0


def load(path, env="Pendulum-v1", **options):
    return load_demos(Imitating(env=env, demos=path, **options), make_env(env, {}, 1, 0))


def first_columns(path):
    return [demo.arrays["observations"][:, 0].tolist() for demo in read_demos(str(path), allow_positions=True)]


def assert_are_the_demos(episodes, with_last):
    assert episodes.lengths.tolist() == LENGTHS
    for number, steps in enumerate(LENGTHS):
        expected = OBSERVATIONS[number].copy()
        expected[-1] = expected[-1 if with_last else -2]
        np.testing.assert_allclose(episodes.states[number, : steps + 1], expected, rtol=1e-6)
        np.testing.assert_allclose(episodes.actions[number, :steps], ACTIONS[number], rtol=1e-6)
        np.testing.assert_allclose(episodes.rewards[number, :steps], REWARDS[number], rtol=1e-6)
        assert not episodes.states[number, steps + 1 :].any()


def table(with_last):
    rows = []
    for number, steps in enumerate(LENGTHS):
        for step in range(steps + with_last):
            row = {"episode": number, "step": step} | {f"obs_{i}": x for i, x in enumerate(OBSERVATIONS[number][step])}
            if step < steps:
                row |= {
                    "action_0": ACTIONS[number][step, 0],
                    "reward": REWARDS[number][step],
                    "done": step == steps - 1,
                }
            rows.append(row)
    return pandas.DataFrame(rows)


def as_lerobot(frame):
    columns = {"episode_index": frame.episode, "frame_index": frame.step, "timestamp": frame.step / 30}
    columns["observation.state"] = list(frame.filter(like="obs").to_numpy())
    columns["action"] = [None if np.isnan(action) else [action] for action in frame.action_0]
    return pandas.DataFrame(columns | {"next.reward": frame.reward, "next.done": frame.done, "task_index": 0})


SAVED = {
    "clean": lambda frame: frame.to_csv(index=False),
    "index column": lambda frame: frame.to_csv(),
    "decimal commas": lambda frame: frame.to_csv(sep=";", decimal=","),
    "quoted decimal commas": lambda frame: frame.to_csv(decimal=","),
    "tabs": lambda frame: frame.to_csv(sep="\t"),
    "byte-order mark": lambda frame: "\ufeff" + frame.to_csv(index=False, lineterminator="\r\n"),
    "letter case": lambda frame: frame.rename(columns=lambda name: name.title().replace("_", " ")).to_csv(),
    "blank rows": lambda frame: frame.to_csv().replace("\n", "\n\n,,,,,,,,\n"),
    "title row": lambda frame: "Observations, 3 May;;\n\n" + frame.to_csv(sep=";"),
    "columns reversed": lambda frame: frame.iloc[:, ::-1].to_csv(),
    "sorted by step": lambda frame: frame.sort_values(["step", "episode"]).to_csv(),
    "steps alone": lambda frame: frame.drop(columns=["episode", "done"]).to_csv(),
    "times alone": lambda frame: frame.drop(columns=["episode", "done"]).rename(columns={"step": "t"}).to_csv(),
    "shuffled": lambda frame: frame.sort_values("step", ascending=False).sort_values("episode", kind="stable").to_csv(),
    "named episodes": lambda frame: frame.assign(episode=frame.episode.map({0: "9", 1: "1.10", 2: "1.1"})).to_csv(),
    "labels": lambda frame: frame.assign(state="walk", last_update="May", time="noon", act="go").to_csv(),
    "flags in German": lambda frame: frame.assign(done=frame.done.map({True: "WAHR", False: "FALSCH"})).to_csv(),
    "a state of any kind": lambda frame: frame.assign(state=frame.step.map({0: "[idle]", 1: 7, 2: "no"})).to_csv(),
    "trailing delimiters": lambda frame: frame.to_csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    "lerobot": lambda frame: as_lerobot(frame).to_csv(),
    "lerobot, merged": lambda frame: as_lerobot(frame.assign(episode=frame.episode % 2)).to_csv(),
    "lerobot, one label": lambda frame: as_lerobot(frame.assign(episode=0)).to_csv(),
    "lerobot, flat": lambda frame: frame.rename(
        columns=lambda name: name.replace("obs_", "observation.state.")
    ).to_csv(),
    "done alone": lambda frame: frame.drop(columns=["episode", "step"]).to_csv(),
}


@pytest.mark.parametrize("with_last", [False, True])
@pytest.mark.parametrize("way", SAVED)
def test_a_csv_loads_however_it_was_saved(tmp_path, way, with_last):
    (tmp_path / "demos.CSV").write_bytes(SAVED[way](table(with_last)).encode())
    assert_are_the_demos(load(tmp_path / "demos.CSV"), with_last)


def with_cell(column, value):
    frame = table(False).astype(object)
    frame.loc[2, column] = value
    return frame


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_cell("obs_1", np.nan).to_csv(), "demos.csv, row 4: obs_1 is empty, NaN"),
        ("Title\n\n" + with_cell("action_0", "inf").to_csv(), "demos.csv, row 6: action_0 is empty, NaN or infinite"),
        (with_cell("obs_2", "#DIV/0!").to_csv(), "row 4: obs_2 is '#DIV/0!', not a number"),
        (with_cell("obs_2", "1,234.5").to_csv(), "row 4: obs_2 is '1,234.5', not a number"),
        (with_cell("obs_2", "1,234").to_csv(), "row 4: the numbers mix"),
        ("obs_0;obs_1;obs_2\n0,5;0,5;1\n0,5;1.250;1\n", "row 3: the numbers mix"),
        ('obs_0,obs_1,obs_2\n1,2,999\n1,2,"1,001"\n', "row 3: .* thousands separator"),
        ("obs_0,obs_1,obs_2\n1,2,3\n1,2,3,5\n", "row 3: it has more cells than the header's 3"),
        ("Title\nobs_0,obs_1,obs_2\n1,2,3\n1,5,2,5,3,5\n", "line 4"),
        ("obs_0,obs_1,obs_2,obs_1\n1,2,3,4\n", "obs_1 twice"),
        ("observation.state\n[1 2 3]\n[1 2]\n", "row 3: observation.state_2 is empty"),
        ("obs_0,obs_1,obs_2,done\n1,2,3,nein\n1,2,3,ja\n", "row 2: done is 'nein', not a number"),
        ("obs_0,obs_1,obs_2,trajName,t\n1,2,3,a,0\n1,2,3,b,1\n", "'trajName' seems to mark episodes"),
        ("obs_0,t\n1,0\n1,0.1\n1,0.2\n1,0.19\n", "row 5: its time goes back, but not to the start"),
        ("obs_0,t,episode\n1,0,7\n1,0.2,7\n1,0.01,7\n", "row 4: its episode .* goes back in time"),
        ("x,y,state\n1,2,walk\n", "no numbers in the columns obs_0"),
        pytest.param("obs_0" + "," * 3000 + "\n" * 3000, "most of its rows are empty", id="padding"),
        (with_cell("episode", None).to_csv(), "row 4: its episode is empty"),
        (with_cell("step", None).to_csv(), "row 4: its step or time is empty"),
        (with_cell("action_0", None).to_csv(), "row 4: action_0 is empty"),
        (with_cell("step", 1).to_csv(), "row 4: its episode repeats a step"),
        (table(False).drop(columns="obs_1").to_csv(), "no column 1 of the observations"),
        (
            table(False).drop(columns="obs_2").to_csv(),
            "row 2: observations have 2 columns, but the environment's have 3",
        ),
        (table(False).to_csv() + "1,2\n", "row 13: its step or time is empty"),
        (
            table(False)[["episode", "obs_0"]].add_suffix("_idx").to_csv().replace("0_idx", "0"),
            "seems to mark episodes",
        ),
        (pandas.concat([table(False)] * 2).drop(columns="step").to_csv(), "row 13: its episode comes back"),
        (table(False)[:4][::-1].drop(columns=["episode", "done"]).to_csv(), "just one step"),
        ("a,b,c\n1,2,3\n", "no header with the columns obs_0"),
        ("obs_0,obs_1,obs_2\n", "no rows"),
    ],
)
def test_a_faulty_csv_is_named_with_its_row(tmp_path, text, message):
    (tmp_path / "demos.csv").write_text(text)
    with pytest.raises(WurlError, match=message):
        load(tmp_path / "demos.csv")


@pytest.mark.parametrize(
    "text",
    [
        "obs_0,done 1,0 2,1 3, 11,0 12,1 13,",
        "obs_0,action_0,done 1,0,0 2,0,0 3,,1 11,0,0 12,0,0 13,,1",
        "obs_0,action_0,step 1,0,0 2,0,1 3,,2 11,0,3 12,0,4 13,,5",
    ],
)
def test_a_last_observation_stays_with_its_own_episode(tmp_path, text):
    (tmp_path / "demos.csv").write_text(text.replace(" ", "\n"))
    assert first_columns(tmp_path / "demos.csv") == [[1, 2, 3], [11, 12, 13]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("t,x,y 0.0,1,0 0.1,2,0 0.1,3,0 0.2,4,0", [[1, 2, 3, 4]]),
        ("t,x,y 0,1,0 0,2,0 1,3,0 1,4,0", [[1, 2, 3, 4]]),
        ("t,x,y 0.0,1,0 0.0,2,0 0.1,3,0 0.0,4,0 0.0,5,0", [[1, 2, 3], [4, 5]]),
        ("episode,timestamp,x,y 0,0.1,1,0 0,0.1,2,0 1,0.1,3,0 1,0.2,4,0", [[1, 2], [3, 4]]),
        ("episode_index,timestamp,x,y 0,0,1,0 0,0.1,2,0 0,0,3,0 0,0.1,4,0", [[1, 2], [3, 4]]),
        ("x,y,done 1,0, 2,0,1 3,0, 4,0,", [[1, 2], [3, 4]]),
        ("x,y,done 1,0,1 2,0, 3,0,1 4,0,", [[1, 2], [3, 4]]),
        ("x,y,timestamp 1,0, 2,0,", [[1, 2]]),
        ("x,y,state 1,0,walk 2,0,run", [[1, 2]]),
        ("x,y,state 1,0,7 2,0,8", [[1, 2]]),
        ("x,y,last_update,first_name,abandoned,episode_return 1,0,5,a,0,1 2,0,6,b,1,2", [[1, 2]]),
        ("x,y,obs_0,obs_1 1,0,5,0 2,0,6,0", [[5, 6]]),
    ],
)
def test_recorded_positions(tmp_path, text, expected):
    (tmp_path / "path.csv").write_text(text.replace(" ", "\n"))
    assert first_columns(tmp_path / "path.csv") == expected


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_the_last_next_observation_is_used(tmp_path, suffix):
    following = np.concatenate([own[1:] for own in OBSERVATIONS])
    frame = table(False).join(pandas.DataFrame(following).add_prefix("next_obs_"))
    frame.to_csv(tmp_path / "demos.csv")
    arrays = {name: frame.filter(regex=f"^{name}") for name in ("obs", "next_obs", "action", "reward", "done")}
    np.savez(tmp_path / "demos.npz", **arrays, state=["walk"] * 11, timestamp=1.7e9)
    assert_are_the_demos(load(tmp_path / f"demos.{suffix}"), with_last=True)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"episode": [0, 1, 0, 1]}, "must be consecutive"),
        ({"episode_ends": [2, 4]}, "seems to mark episodes"),
        ({"states": np.ones((4, 3))}, "two arrays"),
        ({"lengths": [10**15] * 3}, "at most 4 in all"),
        ({"actions": np.ones((4, 1)), "rewards": np.ones(3)}, "unequal length"),
    ],
)
def test_an_ambiguous_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "demos.npz", observations=np.zeros((4, 3)), **arrays)
    with pytest.raises(WurlError, match=message):
        load(tmp_path / "demos.npz")


def stacked(parts):
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, parts)), True, np.nan).numpy()


@pytest.mark.parametrize("with_last", [False, True])
@pytest.mark.parametrize("layout", ["episode", "terminals", "episode_starts", "lengths", "stacked"])
def test_npz_layouts_give_the_same_episodes(tmp_path, layout, with_last):
    join = stacked if layout == "stacked" else np.concatenate
    markers = {"episode": EPISODE, "terminals": DONE, "episode_starts": np.roll(DONE, 1), "lengths": LENGTHS}
    marker = "lengths" if layout == "stacked" else layout
    observations = join([own if with_last else own[:-1] for own in OBSERVATIONS])
    arrays = {"observations": observations, "actions": join(ACTIONS), "rewards": join(REWARDS), marker: markers[marker]}
    np.savez(tmp_path / "demos.npz", **arrays)
    assert_are_the_demos(load(tmp_path / "demos.npz"), with_last)


def test_one_long_episode_is_not_padded_to_gigabytes(tmp_path):
    lengths = [2] * 199 + [200_000]
    np.savez_compressed(tmp_path / "demos.npz", observations=np.zeros((sum(lengths), 3), np.float32), lengths=lengths)
    with pytest.raises(WurlError, match="of 200000 steps, the episodes take more than 512 MB"):
        load(tmp_path / "demos.npz")
    assert load(tmp_path / "demos.npz", episode_steps=50).states.shape == (200, 51, 3)
    assert [demo.steps for demo in read_demos(str(tmp_path / "demos.npz"))] == lengths


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((10**12, 3), "<f4", "more than 256 MB"),
        ((10**7, 10), "|u1", "more than 256 MB"),
        ((5 * 10**7, 1), "|u1", "10000000 rows"),
        ((10**6, 0), "<f4", "must be an array of numbers"),
        ((-(10**9), 3), "<f4", "plain numeric arrays"),
        ((100, 3), "<f4", "plain numeric arrays"),
    ],
)
def test_a_header_that_lies_takes_no_memory(tmp_path, shape, dtype, message):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"shape": shape, "descr": dtype, "fortran_order": False})
    with zipfile.ZipFile(tmp_path / "demos.npz", "w") as archive:
        archive.writestr("observations.npy", header.getvalue())
    tracemalloc.start()
    with pytest.raises(WurlError, match=message):
        read_demos(str(tmp_path / "demos.npz"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10**6


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(str(tmp_path / "sprung"))
    np.savez(tmp_path / "objects.npz", observations=np.array([trap], object))
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps(trap))
    for name in ("objects.npz", "pickle.npz"):
        with pytest.raises(WurlError, match="plain numeric arrays"):
            load(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


def test_a_faulty_npz_is_named_with_its_row(tmp_path):
    observations = np.concatenate([own[:-1] for own in OBSERVATIONS])
    np.savez(tmp_path / "states.npz", observations=observations, terminals=DONE)
    with pytest.raises(WurlError, match="has no rewards"):
        load(tmp_path / "states.npz", embedding="reward-to-go")
    np.savez(tmp_path / "unmarked.npz", observations=np.concatenate(OBSERVATIONS), actions=np.concatenate(ACTIONS))
    with pytest.raises(WurlError, match="14 observations, 11 steps and 1 marked episodes do not fit"):
        load(tmp_path / "unmarked.npz")
    observations[7, 2] = np.nan
    np.savez(tmp_path / "nan.npz", observations=observations, terminals=DONE)
    with pytest.raises(WurlError, match=r"nan\.npz, row 7: column 2 of observations is empty, NaN"):
        load(tmp_path / "nan.npz")


@pytest.mark.filterwarnings("ignore:.*is set to None")
@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_minari_datasets_load_by_id_and_by_folder(tmp_path, monkeypatch, data_format):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    buffers = [
        EpisodeBuffer(
            None, None, None, np.float32(seen), np.float32(acted), list(paid), [False] * len(paid), [False] * len(paid)
        )
        for seen, acted, paid in zip(OBSERVATIONS, ACTIONS, REWARDS, strict=True)
    ]
    minari.create_dataset_from_buffers("lab/swing-v0", buffers, gymnasium.make("Pendulum-v1"), data_format=data_format)
    for source in ("lab/swing-v0", tmp_path / "lab/swing-v0"):
        assert_are_the_demos(load(source), with_last=True)
    with pytest.raises(WurlError, match="no Minari dataset lab/swing-v1"):
        load("lab/swing-v1")

    file = tmp_path / "lab/swing-v0/data/metadata.json"
    file.write_text(json.dumps({key: x for key, x in json.loads(file.read_text()).items() if key != "action_space"}))
    with pytest.raises(WurlError, match="lacks the spaces"):
        load("lab/swing-v0")


def test_a_registered_skill_is_rolled_out(demo, library):
    reference = demo["library"]["reference"]
    episodes = load(reference, "wurl/FreeRun-v0", skill=3, demo_episodes=2)
    assert episodes.lengths.tolist() == [100, 100]
    np.testing.assert_allclose(episodes.actions[0], library.act(episodes.states[0, :-1], 3), atol=1e-5)
    with pytest.raises(WurlError, match="choose a skill from 0 to 9"):
        load(reference, "wurl/FreeRun-v0")
    with pytest.raises(WurlError, match="3 observation columns"):
        load(reference, skill=0)
