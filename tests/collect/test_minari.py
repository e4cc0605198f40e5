"""Data sets that Minari itself wrote."""

import json

import minari
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

from collect.shards import open_folder

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")

NAME = "tests/lamp-v0"
RNG = np.random.default_rng(0)
CLIPS = [RNG.integers(0, 256, (length, 32, 40, 3), np.uint8) for length in (5, 9, 4)]


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


@pytest.fixture
def write(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.chdir(tmp_path)

    def run(space, observe, clips=CLIPS, **options):
        buffers = []
        for clip in clips:
            steps = np.zeros(len(clip) - 1, int)
            ends = steps.astype(bool)
            infos = {"level": clip[:, 0, 0, :1]}
            buffers.append(
                EpisodeBuffer(None, None, None, observe(clip), steps, steps, ends, ends, infos)
            )
        return minari.create_dataset_from_buffers(
            NAME, buffers, observation_space=space, action_space=spaces.Discrete(2), **options
        )

    return run


def column(name):
    shards = open_folder("shards")
    read = (s.stored(np.arange(s.length)) if name == "frames" else s.array(name) for s in shards)
    return np.concatenate(list(read))


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_frames_and_factors_are_what_minari_reads(write, command, data_format):
    def observe(clip):
        turn = clip[:, 0, 0, 0] / 100
        return {"camera": clip, "arm": np.stack([np.cos(turn), np.sin(turn)], axis=1)}

    space = spaces.Dict(camera=pixels(32, 40, 3), arm=spaces.Box(-1, 1, (2,), float))
    dataset = write(space, observe, data_format=data_format)  # as JPEG, which is its default
    command("collect.minari", NAME, "--workers=1")
    assert np.array_equal(
        column("frames"), np.concatenate([e.observations["camera"] for e in dataset])
    )
    assert np.bincount(column("episode")).tolist() == [5, 9, 4] and len(column("pairs")) == 15
    levels = np.concatenate(CLIPS)[:, 0, 0, 0]
    assert np.array_equal(column("factors/info_level"), levels)
    assert column("factors/angle") == pytest.approx(levels / 100)
    assert open_folder("shards")[0].periods == {"angle": 2 * np.pi}


@pytest.mark.parametrize(
    "space, observe, channels",
    [
        (pixels(3, 32, 40), lambda clip: clip.transpose(0, 3, 1, 2), slice(3)),
        (spaces.Box(0, 1, (32, 40, 3)), lambda clip: np.float32(clip / 255), slice(3)),
        (pixels(32, 40), lambda clip: clip[..., 1], 1),
        (pixels(4, 32, 40), lambda clip: clip.transpose(0, 3, 1, 2)[:, [0, 0, 1, 2]], 2),
    ],
)
def test_every_kind_of_picture_is_read(write, command, space, observe, channels):
    write(space, observe, jpeg_encoding=False)
    command("collect.minari", NAME, "--workers=1")
    assert np.array_equal(column("frames"), np.concatenate(CLIPS)[..., channels])


def test_workers_cut_a_single_long_episode(write, command):
    clip = RNG.integers(0, 256, (2100, 6, 6, 3), np.uint8)
    write(pixels(6, 6, 3), lambda clip: clip, [clip])
    command("collect.minari", NAME, "--workers=2")
    assert np.array_equal(column("frames"), clip) and len(set(column("episode"))) == 50


def test_two_cameras_are_asked_about(write, command, refusal):
    space = spaces.Dict(front=pixels(32, 40, 3), wrist=pixels(32, 40, 3))
    write(space, lambda clip: {"front": clip, "wrist": 0 * clip})
    assert "front, wrist; name one with --images" in refusal("collect.minari", NAME)
    command("collect.minari", NAME, "--images=wrist", "--size=20", "--workers=1")
    assert column("frames").shape == (18, 16, 20, 3) and not column("frames").any()


def test_mistakes_are_one_sentence(write, refusal):
    assert f"minari download {NAME}" in refusal("collect.minari", NAME)
    folder = write(pixels(3), lambda clip: clip[:, 0, 0]).storage.data_path
    assert "no grey or RGB pictures" in refusal("collect.minari", NAME)
    (folder / "main_data.hdf5").write_bytes(b"half")
    assert "download or save it again" in refusal("collect.minari", NAME)
    metadata = json.loads((folder / "metadata.json").read_text())
    del metadata["action_space"]  # Minari would import the module that `env_spec` names
    (folder / "metadata.json").write_text(json.dumps(metadata))
    assert "does not store its spaces" in refusal("collect.minari", NAME)
