import json
import subprocess
import sys
from fractions import Fraction
from itertools import pairwise

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from collect import balls
from collect.errors import UserError
from collect.shards import open_folder
from collect.video import command as video
from collect.video.clips import open_clip

# Odd sides, and no symmetry.
PICTURE = np.add.outer(3 * np.arange(21), 5 * np.arange(33)).astype(np.uint8)
RGB = np.dstack([PICTURE] * 3)


def encode(
    path, frames, codec="libx264", pix_fmt="yuv420p", rotation=(0,), pixel_width=1, **options
):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 30, pix_fmt=pix_fmt)
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_width)
        stream.set_display_rotation(*rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path


def numbered(folder, count, shape=(20, 30), start=0):
    """Images whose grey is their number."""
    folder.mkdir()
    for number in range(start, start + count):
        Image.fromarray(np.full(shape, number, np.uint8)).save(folder / f"été {number}.PNG")
    return folder


def collect(out, *paths, **options):
    video.main(video.Options(paths, out, **options))
    return open_folder(out)


def frames(shard):
    return shard.rgb(np.arange(shard.length))


def first_frame(path):
    return next(open_clip(path).frames(0, 1))


@pytest.fixture(scope="module")
def bouncing(tmp_path_factory):
    """The balls through H.264, and their labels as a German spreadsheet saves them."""
    folder = tmp_path_factory.mktemp("vidéos d'été")
    path = balls.simulate(np.random.default_rng(0), 2, 300, subset=False)
    table = pd.DataFrame(path[:, 0], columns=["x", "y"])
    table.to_csv(folder / "red.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    clip = encode(folder / "two balls.mp4", [*map(balls.draw, path)], movflags="faststart")
    return clip, folder / "red.csv"


def test_labels_stay_with_their_frames_through_a_real_codec(tmp_path, bouncing):
    clip, labels = bouncing
    command = [sys.executable, "-m", "collect.video", clip, "--labels", labels, "--stride", "2"]
    done = subprocess.run([*command, "--out", tmp_path], capture_output=True, check=True)
    assert b"Next: python -m learner.train" in done.stderr
    shards = open_folder(tmp_path)
    assert len(shards) >= 10
    for shard in shards:
        for row, frame in enumerate(frames(shard)):
            y, x = np.nonzero(frame[..., 0] > 0.5 * frame[..., 2] + 100)
            label = [shard.array(f"factors/{name}")[row] for name in "xy"]
            assert [x.mean(), y.mean()] == pytest.approx(label, abs=0.7)


def test_a_ball_filmed_through_a_codec_gets_its_units(command, tmp_path, bouncing):
    clip, labels = bouncing
    collect(tmp_path / "shards", clip, labels=(labels,))
    command("learner.train", tmp_path / "shards", "--steps=5", "--out", tmp_path / "run")
    found = json.loads(command("analysis.probe", tmp_path / "run", "--json").out)["factors"]
    assert found["x"]["unit"]["r"] > 0.98 and found["y"]["unit"]["r"] > 0.98
    assert found["x"]["unit"]["index"] != found["y"]["unit"]["index"]


def test_a_stopped_run_ends_with_the_same_shards(tmp_path, bouncing):
    whole = collect(tmp_path, bouncing[0], stride=3)
    digests = [shard.digest for shard in whole]
    for shard in whole[3], *whole[7:]:
        shard.path.unlink()
    assert [shard.digest for shard in collect(tmp_path, bouncing[0], stride=3)] == digests
    with pytest.raises(UserError, match="labels"):
        collect(tmp_path, bouncing[0], stride=3, labels=bouncing[1:])


def test_stretches_are_many_short_and_apart():
    for length in [*range(9, 300), *np.random.default_rng(0).integers(300, 10**5, 50)]:
        kept = [frames for _, frames in video.stretches([length], 250)]
        assert len(kept) >= min(10, length // 3)
        assert all(2 <= len(frames) <= 250 for frames in kept)
        assert all(after[0] - before[-1] >= 2 for before, after in pairwise(kept))
        assert kept[-1].stop == length
        assert sum(map(len, kept)) >= (0.9 if length > 200 else 0.65) * length


def test_images_sort_as_people_number_them_and_pairs_stay_in_their_clip(tmp_path):
    clips = numbered(tmp_path / "a", 25), numbered(tmp_path / "b", 12, start=95)
    (clips[0] / "._été 1.PNG").write_text("stray")
    (clips[0] / "a.csv").write_text("n\n" + "\n".join(map(str, range(25))))
    (clips[1] / "b.csv").write_text("file,m\nété 95.PNG,1")
    shards = collect(tmp_path / "out", *clips, labels=(clips[0] / "a.csv", clips[1] / "b.csv"))
    greys = [frames(shard)[:, 0, 0, 0] for shard in shards]
    assert all((np.diff(grey) == 1).all() for grey in greys)
    grey, n, m = (
        np.concatenate(greys),
        *(np.concatenate([shard.array(f"factors/{name}") for shard in shards]) for name in "nm"),
    )
    np.testing.assert_equal(n, np.where(grey < 25, grey, np.nan))
    np.testing.assert_equal(m, np.where(grey == 95, 1, np.nan))


@pytest.mark.parametrize(
    ("name", "pixels", "expected"),
    [
        ("grey.png", PICTURE, RGB),
        ("16 bits.png", PICTURE.astype(np.uint16) * 257, RGB),
        ("16 bits in colour.png", RGB.astype(np.uint16) * 257, RGB),
        ("12 bits.tif", PICTURE.astype(np.uint16) * 16, RGB),
        ("float.tiff", PICTURE / np.float32(255), RGB),
        ("half clear.png", np.dstack([RGB, np.full_like(PICTURE, 128)]), RGB // 2),
    ],
)
def test_every_kind_of_image_becomes_rgb(tmp_path, name, pixels, expected):
    assert cv2.imwrite(str(tmp_path / name), pixels)
    assert first_frame(tmp_path) == pytest.approx(expected.astype(int), abs=1)


def test_photos_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[274] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(RGB)).save(tmp_path / "1.jpg", exif=exif, quality=98)
    assert first_frame(tmp_path) == pytest.approx(RGB.astype(int), abs=3)


@pytest.mark.parametrize("rotation", [90, 180, -90])
def test_phone_clips_are_turned_as_a_player_turns_them(tmp_path, rotation):
    clip = encode(tmp_path / "phone.mov", [RGB[:20, :32].copy()] * 3, rotation=[rotation])
    player = cv2.VideoCapture(str(clip))
    player.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    assert first_frame(clip) == pytest.approx(player.read()[1].astype(int), abs=3)
    assert first_frame(clip).shape[:2] == ((20, 32) if rotation == 180 else (32, 20))


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mkv", "ffv1", "gray16le"),
        ("a.avi", "ffv1", "bgra"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.mp4", "libx264", "yuv444p10le"),
    ],
)
def test_every_kind_of_video_becomes_rgb(tmp_path, name, codec, pix_fmt):
    clip = encode(tmp_path / name, [RGB] * 3, codec, pix_fmt)
    assert first_frame(clip) == pytest.approx(RGB.astype(int), abs=6)


def test_a_mirrored_clip_is_not_turned_over(tmp_path):
    clip = encode(tmp_path / "selfie.mov", [RGB[:20, :32].copy()] * 3, rotation=(0, True))
    assert first_frame(clip) == pytest.approx(RGB[:20, 31::-1].astype(int), abs=6)


def test_wide_pixels_become_square(tmp_path):
    clip = encode(tmp_path / "dv.mp4", [RGB[:20, :32].copy()] * 3, pixel_width=2)
    assert first_frame(clip).shape == (20, 64, 3)


def test_frames_are_cropped_and_then_shrunk(tmp_path):
    large = np.zeros((361, 641, 3), np.uint8)
    large[100:200, 300:500] = 200
    clip = encode(tmp_path / "large.mkv", [large] * 9, "ffv1", "bgra")
    assert collect(tmp_path / "default", clip)[0].size == (118, 210)
    cropped = collect(tmp_path / "cropped", clip, crop=(300, 100, 200, 100), size=50)[0]
    assert cropped.size == (25, 50)
    assert (frames(cropped) == 200).all()


def test_mistakes_are_named(tmp_path, bouncing):
    clip, labels = bouncing
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[:-3000])
    (numbered(tmp_path / "broken", 9) / "x.png").write_text("not an image")
    Image.new("L", (9, 9)).save(numbered(tmp_path / "uneven", 9) / "été 4.PNG")
    short = numbered(tmp_path / "short", 5)
    for paths, options, cause in [
        ([tmp_path / "absent.mp4"], {}, "absent.mp4 does not exist"),
        ([tmp_path / "empty"], {}, "empty holds no"),
        ([tmp_path / "text.mp4"], {}, "text.mp4 cannot be read"),
        ([tmp_path / "cut.mp4"], {}, "cut.mp4 is cut short"),
        ([tmp_path / "broken"], {}, "x.png cannot be read"),
        ([tmp_path / "uneven"], {}, "été 4.PNG comes to 9 by 9"),
        ([short], {}, "fewer than 9 frames"),
        ([clip, short], {}, "comes to 30 by 20"),
        ([clip, clip], {}, "given twice"),
        ([clip], {"stride": 0}, "--stride"),
        ([clip], {"stride": 300}, "--stride"),
        ([clip], {"size": 0}, "--size"),
        ([clip], {"crop": (60, 0, 10, 10)}, "--crop"),
        ([clip], {"labels": (labels, labels)}, "--labels"),
    ]:
        with pytest.raises(UserError, match=cause):
            collect(tmp_path / "out", *paths, **options)
        assert not (tmp_path / "out").exists(), cause
