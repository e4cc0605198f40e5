import pickle
import shutil
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collect import shards
from collect.errors import UserError
from collect.folder import fill
from collect.shards import Episode, Origin, Shard, View, open_folder
from collect.shards.folders import faults

SAMPLE = Path(__file__).parents[2] / "data" / "shard-000000.h5"
PALETTE = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 4, shape, np.uint8) * 80


def small(path, episode=0, size=8, **attrs):
    content = Episode(episode, noise(6, size, size, seed=episode), factors={"x": np.arange(6)})
    shards.write(path, [content], {"source": "balls", **attrs}, PALETTE)
    return path


def by_hand(path, frames, storage=None, **others):
    """A shard as a user would write it from the format's page."""
    arrays = {"pairs": np.array([[0, 1]]), "episode": np.zeros(len(frames), int), **others}
    with h5py.File(path, "w") as file:
        file.attrs.update(format_version=1, source="vidéo")
        file.create_dataset("frames", data=frames, **storage or {})
        file.update(arrays)
    return path


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    lengths=st.lists(st.integers(1, 12), min_size=1, max_size=3),
    size=st.tuples(st.sampled_from([1, 2, 4, 211, 400]), st.sampled_from([1, 7, 300])),
    kind=st.sampled_from(["indices", "grey", "rgb"]),
)
def test_what_is_written_is_read(tmp_path_factory, datasets, lengths, size, kind):
    path = tmp_path_factory.mktemp("round") / "a.h5"
    parts = [noise(n, *size, *[3] * (kind == "rgb"), seed=i) for i, n in enumerate(lengths)]
    episodes = [Episode(7 + i, part) for i, part in enumerate(parts)]
    shards.write(path, episodes, {}, PALETTE if kind == "indices" else None)

    frames, plain = np.concatenate(parts), datasets(path)
    assert np.array_equal(plain["frames"], frames)
    assert len(plain["pairs"]) == len(frames) - len(parts)
    assert (np.diff(plain["episode"][plain["pairs"]]) == 0).all()
    shard = pickle.loads(pickle.dumps(Shard(path)))
    rows = np.random.default_rng(0).integers(len(frames), size=9)
    colours = {"indices": PALETTE, "grey": np.arange(256).repeat(3).reshape(256, 3)}
    wanted = frames[rows] if kind == "rgb" else colours[kind][frames[rows]]
    assert np.array_equal(shard.rgb(rows), wanted)
    assert shard.episodes == tuple(range(7, 7 + len(parts)))


def test_attributes_come_back_as_python_values(tmp_path):
    attrs = {"name": "vidéo 1", "empty": "", "files": ["a", "ü"], "crop": [1, 2], "on": True}
    found = Shard(small(tmp_path / "a.h5", unset=None, **attrs)).attrs
    assert attrs.items() <= found.items() and "unset" not in found


def from_clip(id, first=0, name="vidéo.mp4"):
    numbers = first + np.arange(3)
    origin = Origin(name, "abc", View((10, 20, 32, 16), (0.25, 0.5)), numbers, numbers / 25)
    return Episode(id, noise(3, 8, 8, seed=id), origin=origin)


def test_an_origin_comes_back_and_converts_points(tmp_path):
    shards.write(tmp_path / "a.h5", [from_clip(0), from_clip(1, 50)], {})
    origin = Shard(tmp_path / "a.h5").origin
    assert origin.clip.tolist() == ["vidéo.mp4"] * 6
    assert origin.frame.tolist() == [0, 1, 2, 50, 51, 52] and origin.time[3] == 2
    corners = [[9.5, 19.5], [41.5, 35.5]]
    assert origin.to_stored(corners).tolist() == [[-0.5, -0.5], [7.5, 7.5]]
    assert origin.to_original(origin.to_stored(corners)).tolist() == corners
    assert Shard(SAMPLE).origin is None


def test_periods_are_declared_to_write_or_to_fill(tmp_path):
    def make(number):
        return [Episode(number, noise(3, 8, 8), factors={"hue": np.arange(3), "x": np.arange(3)})]

    shards.write(tmp_path / "a.h5", make(0), {}, periods={"hue": np.float32(360)})
    settings = {"source": "video", "periods": {"hue": 360}}
    assert [fill(tmp_path / "f", settings, n, make, workers=1) for n in (1, 2)] == [1, 1]
    for shard in Shard(tmp_path / "a.h5"), *open_folder(tmp_path / "f"):
        assert shard.periods == {"hue": 360}
    assert Shard(SAMPLE).periods == {}
    with pytest.raises(UserError, match="period 1 for 'angle'"):
        shards.write(tmp_path / "b.h5", make(0), {}, periods={"angle": 1})


def test_a_factor_that_an_episode_lacks_is_absent_from_it(tmp_path):
    given = [{"a": [1, 2]}, {"b": [3, 4]}, {}]
    episodes = [Episode(id, noise(2, 8, 8), factors=each) for id, each in enumerate(given)]
    shards.write(tmp_path / "a.h5", episodes, {})
    found = [Shard(tmp_path / "a.h5").array(f"factors/{name}") for name in "ab"]
    np.testing.assert_equal(np.nan_to_num(found), [[1, 2, 0, 0, 0, 0], [0, 0, 3, 4, 0, 0]])
    assert np.isnan(found).sum() == 8


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"frames": noise(3, 24, 24)}, r"shape \(24, 24\) but episode 0 has \(12, 12\)"),
        ({"frames": noise(3, 6, 24)}, "one size"),
        ({"frames": noise(3, 12, 12, 3)}, "one size"),
        ({"frames": noise(3, 12, 12) / 255}, "float64 frames"),
        ({"frames": noise(0, 12, 12)}, "store them as"),
        ({"id": 0}, "same id"),
        ({"id": 0.5}, "bad id"),
        ({"factors": {"x": [1, 2]}}, "each of its 3 frames"),
        ({"factors": {"x": np.zeros((3, 2))}}, "each of its 3 frames"),
        ({"factors": {"x": [*"abc"]}}, "each of its 3 frames"),
        ({"factors": {"m/s": [1, 2, 3]}}, "rename it"),
        ({"extras": {}}, "the same ones"),
        ({"extras": {"reward": np.zeros(3), "action": np.zeros(3)}}, "the same ones"),
        ({"extras": {"reward": np.zeros(4)}}, "a row a frame"),
        ({"pairs": [[-1, 0]]}, "not its rows"),
        ({"pairs": [[0.5, 1]]}, "not its rows"),
        ({"attrs": {"ending": "cut"}}, "differ in the attribute 'ending'"),
        ({"origin": from_clip(1).origin}, "differ in their clip"),
    ],
)
def test_episodes_that_would_not_come_back_as_given_are_refused(tmp_path, second, cause):
    first = Episode(0, noise(3, 12, 12), extras={"reward": np.zeros(3)}, attrs={"ending": "lost"})
    with pytest.raises(UserError, match=cause):
        shards.write(tmp_path / "a.h5", [first, replace(first, **{"id": 1, **second})], {})
    assert not any(tmp_path.iterdir())


def test_packed_frames_and_palettes_are_checked_too(tmp_path):
    with pytest.raises(UserError, match="uint8 frames of one size"):
        shards.PackedFrames((12, 12)).append(noise(24, 24).ravel().data)
    for frames, palette in [(noise(2, 8, 8, 3), PALETTE), (noise(2, 8, 8), PALETTE[:9])]:
        with pytest.raises(UserError, match="palette"):
            shards.write(tmp_path / "a.h5", [Episode(0, frames)], {}, palette)


def test_the_sample_shard_is_read_as_it_always_was(datasets):
    shard, plain = Shard(SAMPLE), datasets(SAMPLE)
    shard.verify()
    assert (shard.attrs["game"], shard.size, shard.episodes) == ("breakout", (210, 160), (0,))
    assert np.array_equal(shard.rgb(np.arange(shard.length)), plain["palette"][plain["frames"]])
    assert shard.array("factors/score")[-1] == plain["reward"].sum() > 0


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"compression": "gzip"},
        {"compression": "gzip", "chunks": (3, 7, 20)},
        {"compression": "gzip", "chunks": (4, 30, 9)},
        {"compression": "gzip", "chunks": (1, 30, 20), "shuffle": True, "fletcher32": True},
        {"compression": "lzf"},
    ],
)
def test_shards_written_with_plain_h5py_open(tmp_path, storage):
    frames = noise(10, 30, 20)
    shard = Shard(by_hand(tmp_path / "mine.h5", frames, storage))
    shard.verify()
    assert shard.kind["source"] == shard.attrs["source"] == "vidéo"
    assert np.array_equal(shard.stored([9, 0, 4, 4]), frames[[9, 0, 4, 4]])


@pytest.mark.parametrize("storage", [{}, {"compression": "gzip", "chunks": (3, 7, 20)}])
def test_a_frames_checksum_is_the_same_stored_or_computed(tmp_path, storage):
    frames = noise(10, 30, 20)
    shards.write(tmp_path / "ours.h5", [Episode(0, frames)], {})
    for path in tmp_path / "ours.h5", by_hand(tmp_path / "mine.h5", frames, storage):
        assert Shard(path).checksums.tolist() == [*map(zlib.crc32, frames)]


@pytest.mark.parametrize("mode", ["r", "r+"])
@pytest.mark.parametrize("locking", [None, False, True, "best-effort"])
def test_a_shard_is_read_while_h5py_has_it_open(tmp_path, mode, locking):
    with h5py.File(small(tmp_path / "a.h5"), mode, locking=locking) as file:
        frames = file["frames"]
        assert not faults([tmp_path / "a.h5"], 1)
        assert np.array_equal(open_folder(tmp_path)[0].stored([4]), frames[4:5])


def test_a_shard_that_another_program_writes_to_is_not_called_damaged(tmp_path):
    script = "import h5py, sys; file = h5py.File(sys.argv[1], 'r+'); print(flush=True); input()"
    line = [sys.executable, "-c", script, small(tmp_path / "a.h5")]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(UserError, match="open for writing in another program"):
            Shard(tmp_path / "a.h5")
        other.communicate(b"\n")


def test_info_sums_up_factors_and_a_setting_does_not_hide_a_count(command, tmp_path):
    for id, values in enumerate([[1, np.nan, 2], [np.nan] * 3, [9, 4, 4]]):
        episode = Episode(id, noise(3, 8, 8, seed=id), factors={"x": values})
        shards.write(tmp_path / f"{id}.h5", [episode], {"frames": 3})
    lines = {" ".join(line.split()) for line in command("collect.info", tmp_path).out.splitlines()}
    assert {"frames 9 of 8x8", "pairs 6", "x 1 4 9 44.4%"} <= lines


def test_the_digest_follows_the_frames_and_not_the_name(tmp_path):
    first, again = small(tmp_path / "a.h5"), small(tmp_path / "b.h5")
    assert Shard(first).digest == Shard(again).digest != Shard(small(tmp_path / "c.h5", 1)).digest
    with h5py.File(again, "r+") as file:
        file["frames"][2] = 0
    assert Shard(first).digest != Shard(again).digest


def test_a_flipped_bit_is_noticed_or_harmless(tmp_path):
    def read():
        shard = Shard(path)
        arrays = [shard.array(name).tolist() for name in ["pairs", "episode", "factors/x"]]
        return shard.attrs, shard.factor_names, shard.rgb(np.arange(6)).tobytes(), arrays

    path = small(tmp_path / "a.h5")
    whole, wanted, noticed = path.read_bytes(), read(), 0
    places = range(0, len(whole), 23)
    for place in places:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << place % 8
        path.write_bytes(flipped)
        try:
            assert read() == wanted
        except UserError as error:
            assert str(path) in str(error)
            noticed += 1
    assert noticed > len(places) / 2


def newer(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = shards.FORMAT_VERSION + 1


def declare(shape, **storage):
    def spoil(path):
        with h5py.File(path, "r+") as file:
            del file["frames"]
            file.create_dataset("frames", shape, np.uint8, **{"chunks": True, **storage})

    return spoil


FAULTS = {
    "is empty": lambda path: path.write_bytes(b""),
    "is truncated": lambda path: path.write_bytes(path.read_bytes()[:3000]),
    "is not an HDF5 file": lambda path: path.write_text("version https://git-lfs"),
    "without a shard's format_version": lambda path: h5py.File(path, "w").close(),
    "newer than 1; upgrade": newer,
    "limit of 2048 a side": declare((6, 100_000, 8)),
    "limit of 1,000,000 frames": declare((10**10, 8, 8)),
    "frames and 16 GiB": declare((10_000, 2000, 2000)),
    "chunks past the limit": declare((500, 2000, 2000), chunks=(500, 2000, 2000)),
    "store them as": declare((6, 8, 8, 4)),
    "store it as uint8": lambda path: by_hand(path, np.zeros((6, 8, 8))),
    r"store it as integers \(6,\)": lambda path: by_hand(path, noise(6, 8, 8), episode=[1]),
    "mixed.*source faces": lambda path: small(path, 1, source="faces"),
    "mixed.*seed 3": lambda path: small(path, 1, seed=3),
    "mixed.*shape": lambda path: small(path, 1, size=9),
    "both hold episode 0": lambda path: shutil.copy(path.with_name("a.h5"), path),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_shard_is_named_with_its_cause(tmp_path, cause):
    small(tmp_path / "a.h5")
    FAULTS[cause](small(tmp_path / "bad.h5", 1))
    with pytest.raises(UserError, match=cause) as error:
        open_folder(tmp_path)
    assert "bad.h5" in str(error.value)


@pytest.mark.parametrize("pairs", [[[1, 2]], [[0, 4]], [[-1, 3]]])
def test_pairs_stay_within_an_episode(tmp_path, pairs):
    path = by_hand(tmp_path / "a.h5", noise(4, 8, 8), pairs=pairs, episode=[0, 0, 1, 1])
    with pytest.raises(UserError, match="pairs that leave its frames or cross episodes"):
        Shard(path).array("pairs")


def test_a_folder_without_shards_is_explained(tmp_path):
    for path, cause in [(tmp_path, "holds no shards"), (tmp_path / "x", "does not exist")]:
        with pytest.raises(UserError, match=cause):
            open_folder(path)
    shard = Shard(small(tmp_path / "a.h5"))
    with pytest.raises(UserError, match="is a file"):
        open_folder(shard.path)
    shard.path.unlink()
    with pytest.raises(UserError, match=r"a\.h5 is missing"):
        shard.stored([0])


def test_stray_files_are_harmless(tmp_path):
    for name in [".DS_Store", "._a.h5", "README.md", ".a.h5.1234.partial"]:
        (tmp_path / name).write_bytes(b"\0\5\26\7")
    small(tmp_path / "a.h5")
    assert [shard.path.name for shard in open_folder(tmp_path)] == ["a.h5"]


def test_copies_with_new_episode_ids_are_a_valid_folder(tmp_path):
    with h5py.File(shutil.copy(small(tmp_path / "a.h5"), tmp_path / "b.h5"), "r+") as file:
        file["episode"][:] = 99
    assert [shard.episodes for shard in open_folder(tmp_path)] == [(0,), (99,)]


def test_workers_open_a_folder_alike_and_name_a_bad_shard(monkeypatch, tmp_path):
    monkeypatch.setattr("collect.shards.folders.OPENED_BY_A_WORKER", 20)
    monkeypatch.setattr("collect.shards.folders.CHECKED_BY_A_WORKER", 20)
    for id in range(23):
        shards.write(tmp_path / f"{id:02}.h5", [Episode(id, noise(3, 8, 8))], {"source": "video"})
    assert [shard.episodes for shard in open_folder(tmp_path, 2)] == [(id,) for id in range(23)]
    (tmp_path / "05.h5").write_bytes(b"")
    with pytest.raises(UserError, match=r"5\.h5 is empty"):
        open_folder(tmp_path, 2)
    [(path, error)] = faults(shards.shard_paths(tmp_path), 2).items()
    assert (path.name, error.fault) == ("05.h5", "empty")


def test_reading_and_collecting_import_no_more_than_they_need(tmp_path):
    script = f"""
import sys, collect.shards, collect.files
assert not {{"torch", "ale_py", "gymnasium"}} & set(sys.modules)
from collect.atari import command as atari
atari.record("breakout", atari.Options(episodes=1, epsilon=1, out=atari.Path({str(tmp_path)!r})))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
