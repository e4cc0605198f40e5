"""No frame that a run was trained on is offered for scoring, however it is collected again."""

import json
import shutil

import av
import h5py
import numpy as np
import pytest
from PIL import Image

from collect import shards
from collect.errors import UserError
from collect.shards import Episode, Origin, View, open_folder
from collect.video import command as video
from collect.video.frames import read_frames
from learner.runs.folder import Run, hold_out
from learner.settings import PRESETS


def noise(seed, length):
    return np.random.default_rng(seed).integers(0, 256, (length, 16, 20, 3), np.uint8)


def film(path, seed):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, width=20, height=16)
        for frame in noise(seed, 120):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path


def collect(out, *paths, **options):
    video.main(video.Options(paths, out, **options))
    return out


def begin(folder):
    """The record of a run on these shards. It needs no training."""
    (path := folder.with_suffix(".run")).mkdir()
    return Run.create(path, PRESETS["conv"]("video"), open_folder(folder))


def older(run):
    record = json.loads((run.path / "run.json").read_text())
    record = {
        name: value for name, value in record.items() if name not in ["seen", "crop", "scale"]
    }
    (run.path / "run.json").write_text(json.dumps(record))
    return Run(run.path)


def without_origins(folder):
    for path in folder.glob("*.h5"):
        with h5py.File(path, "r+") as file:
            del file["origin"], file["checksums"]
    return folder


def numbers(unseen):
    """The offered frames' numbers in their clip. No offered pair leaves them."""
    found = []
    for shard, id in unseen:
        rows = np.flatnonzero(shard.array("episode") == id)
        assert np.isin(shard.array("pairs"), rows).all()
        found += shard.origin.frame[rows].tolist()
    return found


def ids(unseen):
    return [id for _, id in unseen]


def write(folder, episodes, each=1):
    folder.mkdir()
    for first in range(0, len(episodes), each):
        shards.write(folder / f"{first:03}.h5", episodes[first : first + each], {"source": "balls"})
    return folder


@pytest.fixture
def clip(tmp_path):
    return film(tmp_path / "clip.mp4", 0)


def test_a_clip_collected_again_offers_exactly_its_held_out_frames(tmp_path, clip):
    run = begin(collect(tmp_path / "first", clip, crop=(0, 0, 18, 16)))
    held_out = numbers(run.unseen())
    assert 0 < len(held_out) < 60 and (run.crop, run.scale) == ((0, 0, 18, 16), (1, 1))
    shutil.rmtree(tmp_path / "first")
    with av.open(clip) as source, av.open(tmp_path / "renamed.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in [*source.demux()][:-1]:
            packet.stream = stream
            copy.mux(packet)
    (labels := tmp_path / "labels.csv").write_text("x\n" + "1\n" * 120)
    for stride in [1, 2, 7]:
        options = {"stride": stride, "crop": (2, 0, 18, 16), "labels": (labels,)}
        again = collect(tmp_path / str(stride), tmp_path / "renamed.mkv", **options)
        assert numbers(run.unseen(again)) == [n for n in held_out if n % stride == 0]


def test_another_clip_is_unseen_beside_the_trained_one_and_stills_of_that_are_not(tmp_path, clip):
    run = begin(collect(tmp_path / "first", clip, stride=1))
    held_out = numbers(run.unseen())
    both = collect(tmp_path / "both", film(tmp_path / "other.mp4", 1), clip)
    assert numbers(run.unseen(both)) == [*range(120), *held_out]

    (tmp_path / "stills").mkdir()
    for frame in [*read_frames(clip)][::3]:
        Image.fromarray(frame.pixels).save(tmp_path / f"stills/img{frame.number}.png")
    stills = numbers(run.unseen(collect(tmp_path / "again", tmp_path / "stills")))
    assert [3 * n for n in stills] == [n for n in held_out if n % 3 == 0]


@pytest.mark.parametrize("age", [older, lambda run: run], ids=["older run", "new run"])
def test_older_shards_of_video_keep_their_held_out_stretches(tmp_path, clip, age):
    run = age(begin(without_origins(collect(tmp_path / "first", clip, crop=(0, 0, 18, 16)))))
    again = collect(tmp_path / "again", clip, crop=(2, 0, 18, 16))
    assert ids(run.unseen(again)) == run.held_out
    with pytest.raises(UserError, match="trained on all"):
        run.unseen(collect(tmp_path / "strided", clip, crop=(2, 0, 18, 16), stride=2))
    shutil.rmtree(tmp_path / "first")
    assert ids(run.unseen(again)) == run.held_out


def test_episodes_cut_grouped_or_numbered_otherwise_are_known_by_their_frames(tmp_path):
    run = begin(write(tmp_path / "first", [Episode(n, noise(n, 30)) for n in range(9)], each=3))
    assert run.crop is None and run.scale is None
    again = [Episode(100 + n, noise(n, 30)[5::2]) for n in range(11)]
    wanted = [100 + n for n in [*run.held_out, 9, 10]]
    assert ids(run.unseen(write(tmp_path / "again", again, each=4))) == wanted


def game(seed, length):
    """Few different frames, which every game has, and the same opening."""
    moves = np.random.default_rng(seed).integers(5, size=200)
    moves[:20] = 0
    return noise(0, 5)[moves[:length]]


@pytest.mark.parametrize("length", [40, 70, 200])
def test_where_frames_recur_a_new_game_is_whole_and_a_replayed_one_is_left_out(tmp_path, length):
    run = begin(write(tmp_path / "first", [Episode(n, game(n, 70)) for n in range(9)]))
    unseen = run.unseen(write(tmp_path / "again", [Episode(n, game(n, length)) for n in range(11)]))
    assert ids(unseen) == [*run.held_out, 9, 10]
    assert all((shard.array("episode") == id).all() for shard, id in unseen)


def test_an_atari_game_is_known_by_its_settings_even_if_drawn_otherwise(tmp_path):
    def play(name, drawing, seed):
        (tmp_path / name).mkdir()
        for id in range(9):
            settings = {"source": "atari", "game": "pong", "seed": seed, "epsilon": 0.05}
            shards.write(
                tmp_path / name / f"{id}.h5", [Episode(id, noise(drawing + id, 3))], settings
            )
        return tmp_path / name

    run = begin(play("first", 0, seed=0))
    assert ids(run.unseen(play("merged", 100, seed=0))) == run.held_out
    assert ids(run.unseen(play("other", 100, seed=1))) == [*range(9)]


def test_longer_copies_and_overlapping_stretches_are_held_out_together(tmp_path):
    def stretch(id):
        frame = 100 * (id % 6) + 5 * (id // 6) + np.arange(10)
        origin = Origin("clip", "abc", View((0, 0, 20, 16), (1, 1)), frame, frame / 30)
        return Episode(id, noise(id, 10), origin=origin)

    games = [Episode(id, game(id % 6, [40, 70, 200][id // 6])) for id in range(18)]
    for name, episodes in {"games": games, "clip": [*map(stretch, range(18))]}.items():
        held_out = hold_out(open_folder(write(tmp_path / name, episodes, each=4)))
        assert len(held_out) == 6 and len({id % 6 for id in held_out}) == 2
