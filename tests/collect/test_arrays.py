"""Frames that users already have, in the files and layouts that they come in."""

import itertools
import shutil
import tracemalloc

import h5py
import numpy as np
import pytest

from collect.arrays import images
from collect.shards import open_folder

RNG = np.random.default_rng(0)
CLIPS = RNG.integers(0, 256, (4, 7, 10, 12, 3), np.uint8)  # NTHWC
GREY = CLIPS[..., 0]
FLAT = CLIPS.reshape(-1, 10, 12, 3)


def save(folder, kind, **arrays):
    path = folder / f"data.{kind.split()[0]}"
    if kind == "npy":
        np.save(path, *arrays.values())
    elif kind == "h5":
        with h5py.File(path, "w") as file:
            for name, values in arrays.items():
                file.create_dataset(name, data=values, compression="gzip")
    else:
        (np.savez if kind == "npz" else np.savez_compressed)(path, **arrays)
    return path


@pytest.fixture
def collected(command, tmp_path):
    """The folder that some arrays give, as one table, with `pairs` as rows of that table."""

    def run(*options, kind="npz", **arrays):
        out = tmp_path / "shards"
        shutil.rmtree(out, ignore_errors=True)
        command("collect.arrays", save(tmp_path, kind, **arrays), "--out", out, *options)
        shards = open_folder(out)
        starts = np.cumsum([0, *(shard.length for shard in shards)])
        table = {
            "frames": [shard.stored(np.arange(shard.length)) for shard in shards],
            "pairs": [shard.array("pairs") + starts[n] for n, shard in enumerate(shards)],
            "episode": [shard.array("episode") for shard in shards],
        }
        for name in shards[0].factor_names:
            table[name] = [shard.array(f"factors/{name}") for shard in shards]
        return {name: np.concatenate(parts) for name, parts in table.items()}

    return run


@pytest.fixture
def refused(refusal, tmp_path):
    def run(*options, **arrays):
        path = save(tmp_path, "npz", **arrays)
        message = refusal("collect.arrays", path, "--out", tmp_path / "shards", *options)
        assert not (tmp_path / "shards").exists()
        return message

    return run


@pytest.mark.parametrize("kind", ["npy", "npz", "npz compressed", "h5"])
@pytest.mark.parametrize("piece_bytes", [700, 6000])
def test_every_order_of_axes_gives_the_same_sequences(collected, monkeypatch, kind, piece_bytes):
    monkeypatch.setattr(images, "PIECE_BYTES", piece_bytes)
    for axes, order in [
        ("NTHWC", "F"),
        ("NTCHW", "C"),
        ("NCTHW", "C"),
        ("TNHWC", "C"),
        ("HWCTN", "C"),
    ]:
        given = np.einsum(f"NTHWC->{axes}", CLIPS).copy(order)
        found = collected(*[f"--axes={axes}"] * (axes[0] != "N"), kind=kind, clips=given)
        assert np.array_equal(found["frames"], FLAT)
        assert found["episode"].tolist() == np.arange(4).repeat(7).tolist()
        assert found["pairs"].tolist() == [[n, n + 1] for n in range(28) if n % 7 < 6]


@pytest.mark.parametrize(
    "given",
    [
        GREY / 255,
        (GREY / 127.5 - 1).astype(np.float32),
        GREY / 255 - 0.5,
        GREY.astype(np.float16),
        GREY.astype(">i8"),
        GREY.astype(np.uint16) * 257,
        np.rint(GREY * (4095 / 255)).astype(np.uint16),
        GREY[..., None],
        GREY[:, :, None],
    ],
)
def test_every_usual_kind_of_pixel_gives_the_same_bytes(collected, given):
    assert np.array_equal(collected(x=given)["frames"], FLAT[..., 0])


def test_masks_are_black_and_white_and_a_dark_start_does_not_set_the_scale(collected, monkeypatch):
    monkeypatch.setattr(images, "PIECE_BYTES", 200)
    for masks in [GREY > 99, np.uint8(GREY > 99)]:
        assert np.array_equal(collected(x=masks)["frames"], 255 * (FLAT[..., 0] > 99))
    dark = np.concatenate([GREY[:3] % 2, GREY[3:]])
    for dtype in [np.uint8, float]:
        assert np.array_equal(collected(x=dark.astype(dtype))["frames"], np.concatenate(dark))
    found = collected("--levels", -2, 3, "--size=8", x=np.full((3, 5, 8, 16), -1.0))["frames"]
    assert found.shape == (15, 4, 8) and (found == 51).all()


def test_other_arrays_become_factors(collected):
    turn, state = RNG.uniform(-3, 3, (4, 7)), RNG.random((4, 7, 6))
    given = {
        "video": CLIPS,
        "state": state,
        "pose/heading": np.dstack([np.cos(turn), np.sin(turn)]),
    }
    found = collected(kind="h5", **given, digit=[3, 1, 4, 1], action=np.ones((4, 6)), other=[1, 2])
    names = {
        "digit",
        "pose_heading_0",
        "pose_heading_1",
        "angle",
        *(f"state_{n}" for n in range(6)),
    }
    assert found.keys() - {"frames", "pairs", "episode"} == names
    assert np.array_equal(found["state_5"], state[..., 5].ravel())
    assert found["angle"] == pytest.approx(turn.ravel())
    assert np.array_equal(found["digit"], np.repeat([3, 1, 4, 1], 7))
    first = collected("--axes=TNHWC", video=CLIPS.swapaxes(0, 1), turn=turn.T)
    assert np.array_equal(first["turn"], turn.ravel())


@pytest.mark.parametrize(
    "marks",
    [
        {"episode": np.repeat([5, 2, 9], [8, 9, 11])},
        {"terminals": np.arange(28) == 7, "timeouts": np.arange(28) == 16},
        {"is_first": np.isin(np.arange(28), [0, 8, 17])},
        {"episode_ends": [8, 17, 28]},
    ],
)
def test_no_pair_crosses_the_end_of_an_episode(collected, marks):
    found = collected(obs=FLAT.transpose(0, 3, 1, 2), **marks)
    assert found.keys() == {"frames", "pairs", "episode"} and np.array_equal(found["frames"], FLAT)
    assert np.bincount(found["episode"]).tolist() == [8, 9, 11] and len(found["pairs"]) == 25


def test_one_long_sequence_is_cut_so_that_some_can_be_held_out(collected):
    found = collected(frames=FLAT, time=np.arange(28))
    assert np.array_equal(found["frames"], FLAT) and len(set(found["episode"])) >= 3
    assert np.array_equal(found["time"], np.arange(28)) and (np.diff(found["pairs"]) == 1).all()


def test_ready_made_pairs_are_the_same_however_they_are_stored(collected):
    x, y = FLAT.reshape(14, 2, 10, 12, 3), RNG.random((14, 2))
    shuffle = RNG.permutation(28)
    for options, arrays in [
        ([], {"x": x, "y": y}),
        ([], {"obs": x[:, 0], "next_obs": x[:, 1], "y": y[:, 0], "next_y": y[:, 1]}),
        (["--images", "xa", "xb"], {"xa": x[:, 0], "xb": x[:, 1], "ya": y[:, 0], "yb": y[:, 1]}),
        ([], {"x": FLAT[shuffle], "y": y.flat[shuffle], "pairs": shuffle.argsort().reshape(14, 2)}),
    ]:
        found = collected(*options, **arrays)
        [name] = found.keys() - {"frames", "pairs", "episode"}
        assert np.array_equal(found["frames"][found["pairs"]], x)
        assert np.array_equal(found[name][found["pairs"]], y)
        assert len(set(found["episode"])) == 10


def grid_of(*levels):
    """A table of every combination, and pictures that show their own row of it."""
    table = np.array(list(itertools.product(*levels)))
    bits = np.arange(len(table))[:, None] >> np.arange(8) & 1
    return table, np.uint8(bits[:, None].repeat(8, axis=1))


@pytest.mark.parametrize("changes, counts", [("one", {1}), ("random", {1, 2, 3, 4})])
def test_pairs_are_drawn_from_dsprites(collected, tmp_path, changes, counts):
    table, pictures = grid_of([1], [1, 2, 3], [0.5, 1], [0, 2, 4], [0, 0.5, 1], [0, 1])
    order = RNG.permutation(len(table))
    arrays = {"imgs": pictures[order], "latents_values": table[order]}
    arrays |= {"latents_classes": np.int64(2 * table[order]), "metadata": np.array({"a": 1})}
    found = collected("--episodes=6", f"--changes={changes}", kind="npz compressed", **arrays)
    names = ["shape", "scale", "orientation", "x", "y"]
    factors = np.stack([found[name] for name in names], axis=1)
    assert list(found)[3:] == names and len(factors) == 600
    assert np.array_equal(factors, table[found["frames"][:, 0] // 255 @ 2 ** np.arange(8), 1:])
    assert set(np.count_nonzero(np.diff(factors[found["pairs"]], axis=1), axis=(1, 2))) == counts
    assert open_folder(tmp_path / "shards")[0].periods == {"orientation": 2 * np.pi}


def test_pairs_are_drawn_from_shapes3d_and_from_a_grid_without_a_table(collected, tmp_path):
    table, pictures = grid_of(*[[0, 0.1]] * 3, [0.75, 1.25], [0, 1, 2], [-30, 30])
    rgb = np.stack([255 * pictures] * 3, axis=-1)
    found = collected("--episodes=3", kind="h5", images=rgb, labels=table)
    rows = found["frames"][:, 0, :, 0] // 255 @ 2 ** np.arange(8)
    assert np.array_equal(found["wall_hue"], table[rows, 1])
    assert open_folder(tmp_path / "shards")[0].periods["object_hue"] == 1
    bare = collected("--episodes=3", "--grid", 2, 2, 2, 2, 3, 2, images=rgb)
    assert np.array_equal(bare["frames"], found["frames"])
    assert np.array_equal(bare["factor_4"], found["shape"])
    assert len(collected("--layout=sequences", images=rgb, labels=table)["frames"]) == len(table)


SLOW = np.uint8(RNG.integers(0, 200, (1, 9, 8, 8)) + np.arange(5)[:, None, None, None])
PART = grid_of([1], *[[0, 1]] * 5)


@pytest.mark.parametrize(
    "options, arrays, sentence",
    [
        ([], {"x": SLOW}, "--axes NTHW or --axes TNHW"),
        ([], {"x": np.ones((9, 4, 8, 8))}, "--axes TCHW or --axes NTHW"),
        ([], {"x": np.ones((9, 8, 8, 4))}, "--axes THWC or --axes NHWT"),
        ([], {"x": np.ones((8, 8, 99))}, "--axes THW or --axes HWT"),
        ([], {"x": np.ones((9, 64))}, "no usual one for frames"),
        ([], {"left": FLAT, "right": FLAT}, "several arrays of pictures (left, right)"),
        ([], {"a": [1], "b": [2]}, "no array that looks like frames"),
        ([], {"x": RNG.normal(size=(9, 8, 8))}, "give --levels"),
        ([], {"x": np.full((9, 8, 8), np.nan)}, "NaN"),
        ([], {"x": FLAT, "pairs": [[0, 28]]}, "from 0 to 27"),
        ([], {"imgs": PART[1][1:], "latents_values": PART[0][1:]}, "not every combination"),
        (["--images=y"], {"x": FLAT}, "no array `y`"),
        (["--axes=THW"], {"x": FLAT}, "does not fit --axes THW"),
        (["--axes=TXY"], {"x": FLAT}, "--axes must be letters"),
        (["--grid", 4, 8], {"x": FLAT}, "multiply to 28"),
        (["--layout=grid"], {"x": FLAT}, "no whole grid"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_asked_about(refused, options, arrays, sentence):
    assert sentence in refused(*options, **arrays)


def test_nothing_is_unpickled(refused, collected, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    traps = np.array([Trap()] * 28)
    assert "Python objects" in refused(x=traps)
    assert "notes" not in collected(x=FLAT, notes=traps)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["npy", "npz", "npz compressed", "h5"])
def test_a_damaged_file_is_one_sentence(refusal, tmp_path, kind):
    path = save(tmp_path, kind, x=CLIPS)
    whole = path.read_bytes()
    middle = len(whole) // 2
    holed = [whole[:middle] + bytes(999) + whole[middle + 999 :]] * (kind != "npy")
    for contents in [b"", whole[:20], whole[:middle], *holed]:
        path.write_bytes(contents)
        assert str(path) in refusal("collect.arrays", path, "--out", tmp_path / "shards")
        assert not list(tmp_path.glob("shards/*.h5"))


def test_a_stopped_run_is_finished_and_another_file_is_refused(command, refusal, tmp_path):
    clips = RNG.integers(0, 256, (5, 900, 5, 5), np.uint8)
    line = ["collect.arrays", save(tmp_path, "npy", x=clips), "--out", tmp_path / "shards"]
    command(*line)
    second = tmp_path / "shards/shard-000001.h5"
    whole = second.read_bytes()
    second.unlink()
    command(*line)
    assert second.read_bytes() == whole
    save(tmp_path, "npy", x=clips[::-1])
    assert "was made with file" in refusal(*line)


@pytest.mark.parametrize("kind", ["npy", "npz compressed", "h5"])
def test_memory_holds_a_small_part_of_the_file(command, monkeypatch, tmp_path, kind):
    monkeypatch.setattr(images, "PIECE_BYTES", 2**20)
    frames = np.zeros((1, 500, 128, 128), np.float64)
    path = save(tmp_path, kind, x=frames)
    command("collect.arrays", path, "--out", tmp_path / "loads the modules", "--size=8")
    tracemalloc.start()
    command("collect.arrays", path, "--out", tmp_path / "shards")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < frames.nbytes / 4
