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
from collect.video.frames import read_frames
from collect.video.images import SUFFIXES
from collect.video.stretches import cut

# Odd sides, and no symmetry.
PICTURE = np.add.outer(3 * np.arange(21), 5 * np.arange(33)).astype(np.uint8)
RGB = np.dstack([PICTURE] * 3)
TINTED = RGB // np.uint8([1, 2, 3])


def encode(
    path, frames, codec="libx264", pix_fmt="yuv420p", rotation=(0,), pixel_width=1, **options
):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 30, pix_fmt=pix_fmt)
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        stream.cctx.sample_aspect_ratio = Fraction(pixel_width)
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
    return next(read_frames(path)).pixels


def test_a_title_that_is_not_utf_8_is_no_obstacle(tmp_path):
    path = tmp_path / "clip.mkv"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 30, pix_fmt="bgr0", height=21, width=33)
        container.metadata["title"] = stream.metadata["title"] = "summer"
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(RGB)), *stream.encode()])
    path.write_bytes(path.read_bytes().replace(b"summer", "été 99".encode("latin-1")))
    assert np.array_equal(first_frame(path), RGB)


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


def test_stretches_hold_every_frame_and_their_pairs_keep_away_from_the_others():
    for length in [*range(9, 300), *np.random.default_rng(0).integers(300, 10**5, 50)]:
        _, wholes, paired = zip(*cut([length], 250), strict=True)
        assert len(wholes) >= min(10, max(3, length // 4))
        assert [frame for whole in wholes for frame in whole] == [*range(length)]
        assert all(len(frames) <= 250 for frames in wholes) and min(map(len, paired)) >= 2
        for before, after in pairwise(range(len(wholes))):
            assert wholes[after][0] - paired[before][-1] >= 2
            assert paired[after][0] - wholes[before][-1] >= 2 or length < 12
        assert sum(map(len, paired)) >= (0.85 if length > 200 else 0.5) * length


def column(shards, name):
    return np.concatenate([shard.array(name) for shard in shards])


@pytest.mark.parametrize("stride", [1, 4])
def test_every_labelled_frame_is_kept_and_pairs_keep_to_the_stride(tmp_path, stride):
    clip, chosen = numbered(tmp_path / "a", 60), [0, *range(3, 60, 5), 59]
    (clip / "a.csv").write_text("frame,grey\n" + "\n".join(f"{n},{n}" for n in chosen))
    shards = collect(tmp_path / "out", clip, labels=(clip / "a.csv",), stride=stride)
    greys = column(shards, "frames")[:, 0, 0, 0]
    assert greys.tolist() == sorted({*chosen, *range(0, 60, stride)})
    assert greys[column(shards, "factors/grey") == greys].tolist() == chosen
    for shard in shards:
        pairs = shard.origin.frame[shard.array("pairs")]
        assert len(pairs) and (np.diff(pairs) == stride).all() and not (pairs % stride).any()


def test_shards_and_the_stream_agree_on_pixels_numbers_times_and_points(tmp_path, bouncing):
    clip, labels = bouncing
    crop = (2, 4, 60, 56)
    shards = collect(tmp_path, clip, labels=(labels,), stride=7, crop=crop, size=24)
    streamed = [*read_frames(clip, crop=crop, size=shards[0].size)]
    assert [frame.number for frame in streamed] == [*range(300)]
    assert np.concatenate([s.origin.frame for s in shards]).tolist() == [*range(0, 300, 7)]
    errors = []
    for shard in shards:
        origin = shard.origin
        assert set(origin.clip) == {"two balls.mp4"} and origin.view == streamed[0].view
        assert origin.time == pytest.approx(origin.frame / 30)
        assert origin.time.tolist() == [streamed[n].time for n in origin.frame]
        assert np.array_equal(frames(shard), [streamed[n].pixels for n in origin.frame])
        points = origin.to_stored(np.c_[shard.array("factors/x"), shard.array("factors/y")])
        for frame, point in zip(frames(shard).astype(float), points, strict=True):
            red = cv2.moments((frame[..., 0] - frame[..., 2] - 20).clip(0))
            errors.append(np.array([red["m10"], red["m01"]]) / red["m00"] - point)
    assert np.abs(np.median(errors, axis=0)).max() < 0.1
    with pytest.raises(UserError, match="does not scale to 24 by 12"):
        next(read_frames(clip, size=(12, 24)))


def test_images_of_two_sizes_each_keep_their_own_scale(tmp_path):
    clip = numbered(tmp_path / "a", 20, (40, 60))
    for file in numbered(tmp_path / "b", 7, (80, 120), start=20).iterdir():
        file.rename(clip / file.name)
    for shard in collect(tmp_path / "out", clip, size=30):
        assert {0.5 if n < 20 else 0.25 for n in shard.origin.frame} == {*shard.origin.view.scale}


@pytest.mark.parametrize(
    "names",
    [
        "t0 t0.05 t0.1 t0.15 t0.2 t1.0 t9.5 t10.25",
        "t0.05 t0.10 t0.15 t1.00",
        "shot1.8 shot1.9 shot1.10 shot1.11 shot2.1",
        "2024.1.9 2024.1.31 2024.2.1 2024.11.1",
        "a_1.25s_2 a_1.5s_2 a_1.5s_11",
    ],
)
def test_decimals_in_names_sort_by_their_value(tmp_path, names):
    for number, name in enumerate(names.split()):
        Image.new("L", (4, 4), number).save(tmp_path / f"{name}.png")
    assert all(frame.pixels[0, 0, 0] == frame.number for frame in read_frames(tmp_path))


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
        ("12 bits in colour.png", TINTED[..., ::-1].astype(np.uint16) * 16, TINTED),
        ("10 bits in colour.tif", TINTED[..., ::-1].astype(np.uint16) * 4, TINTED),
        ("12 bits.tif", PICTURE.astype(np.uint16) * 16, RGB),
        ("float.tiff", PICTURE / np.float32(255), RGB),
        ("half clear.png", np.dstack([RGB, np.full_like(PICTURE, 128)]), RGB // 2),
    ],
)
def test_every_kind_of_image_becomes_rgb(tmp_path, name, pixels, expected):
    assert cv2.imwrite(str(tmp_path / name), pixels)
    assert first_frame(tmp_path) == pytest.approx(expected.astype(int), abs=1)


@pytest.mark.parametrize("suffix", sorted(SUFFIXES))
def test_every_listed_format_is_read(tmp_path, suffix):
    Image.fromarray(PICTURE).save(tmp_path / f"a{suffix}", quality=100)
    assert first_frame(tmp_path) == pytest.approx(RGB.astype(int), abs=3)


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
    frame = next(read_frames(clip))
    assert frame.pixels.shape == (20, 64, 3)
    assert frame.view.to_stored([31.5, 19.5]).tolist() == [63.5, 19.5]


def test_frames_are_cropped_and_then_shrunk(tmp_path):
    large = np.zeros((361, 641, 3), np.uint8)
    large[100:200, 300:500] = 200
    clip = encode(tmp_path / "large.mkv", [large] * 9, "ffv1", "bgra")
    assert collect(tmp_path / "default", clip)[0].size == (118, 210)
    cropped = collect(tmp_path / "cropped", clip, crop=(300, 100, 200, 100), size=50)[0]
    assert cropped.size == (25, 50)
    assert (frames(cropped) == 200).all()


def test_twelve_bits_in_a_video_of_sixteen_are_not_black(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 30, pix_fmt="gray16le", width=33, height=21)
        frame = av.VideoFrame.from_ndarray(PICTURE.astype(np.uint16) * 16, "gray16le")
        container.mux([*stream.encode(frame), *stream.encode()])
    assert first_frame(tmp_path / "a.mkv") == pytest.approx(RGB.astype(int), abs=1)


@pytest.mark.parametrize(
    ("size", "matrix", "tag"),
    [((1280, 720), "ITU709", 2), ((640, 480), "ITU601", 2), ((1280, 720), "ITU601", 6)],
)
def test_colours_are_those_that_a_player_shows(tmp_path, size, matrix, tag):
    green = av.VideoFrame.from_ndarray(np.full((*size[::-1], 3), (40, 200, 60), np.uint8))
    coded = green.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG")
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, width=size[0], height=size[1])
        coded.colorspace = stream.cctx.colorspace = tag
        container.mux([*stream.encode(coded), *stream.encode()])
    assert first_frame(tmp_path / "a.mp4")[9, 9] == pytest.approx([40, 200, 60], abs=3)


@pytest.fixture(scope="module")
def panning():
    scene = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 40, 3), np.uint8), (200, 64))
    return [scene[:, 3 * step : 3 * step + 64].copy() for step in range(40)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mkv", "libx264"),
        ("a.mkv", "ffv1"),
        ("a.avi", "mpeg4"),
        ("a.avi", "libx264"),
        ("a.mp4", "libx264"),
        ("a.ts", "libx264"),
    ],
)
def test_a_video_is_read_whole_and_on_time_or_refused(tmp_path, panning, name, codec):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    clip = encode(tmp_path / name, panning, codec, **options)
    assert [frame.time for frame in read_frames(clip)] == pytest.approx(
        np.arange(40) / 30, abs=1e-3
    )
    whole = clip.read_bytes()
    for share in [0.6, 0.7, 0.8]:
        start, hole = whole[: int(share * len(whole))], len(whole) // 8
        holed = start + bytes(hole) + whole[len(start) + hole :]
        for damaged in [start, start.ljust(len(whole), b"\0"), holed]:
            clip.write_bytes(damaged)
            with pytest.raises(UserError, match="copy or export it again"):
                [*read_frames(clip)]


def test_an_avi_cut_between_two_frames_is_refused(tmp_path, panning):
    clip = encode(tmp_path / "a.avi", panning, "mpeg4")
    clip.write_bytes(b"00dc".join(clip.read_bytes().split(b"00dc")[:20]))
    with pytest.raises(UserError, match="cut short"):
        [*read_frames(clip)]


def test_a_healthy_video_opens_whatever_its_header_counts(tmp_path, panning):
    avi = encode(tmp_path / "a.avi", panning, "mpeg4")
    data = bytearray(avi.read_bytes())
    for length in data.index(b"avih") + 24, data.index(b"strh") + 40:
        assert data[length] == 40
        data[length] = 90
    avi.write_bytes(data)
    mkv = encode(tmp_path / "a.mkv", panning)
    mkv.write_bytes(mkv.read_bytes().replace(b"00:00:01.", b"00:00:09."))
    assert [len([*read_frames(clip)]) for clip in (avi, mkv)] == [40, 40]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.avi", "mpeg4")])
def test_frames_that_a_camera_dropped_show_in_the_times(tmp_path, panning, name, codec):
    ticks = [0, 1, 2, 5, 6, 7, 11, 12, 13]
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, 25, width=64, height=64)
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(panning[tick])
            frame.pts = tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert [25 * frame.time for frame in read_frames(tmp_path / name)] == pytest.approx(ticks)


def test_a_video_trimmed_without_encoding_is_healthy(tmp_path, panning):
    with (
        av.open(encode(tmp_path / "a.mp4", panning)) as whole,
        av.open(tmp_path / "b.mp4", "w") as trimmed,
    ):
        stream = trimmed.add_stream_from_template(whole.streams.video[0])
        for packet in [*whole.demux()][:-1]:
            early = 7 * packet.duration  # which an edit list then hides
            packet.pts, packet.dts, packet.stream = packet.pts - early, packet.dts - early, stream
            trimmed.mux(packet)
    assert len([*read_frames(tmp_path / "b.mp4")]) == 33


def test_mistakes_are_named(tmp_path, bouncing):
    clip, labels = bouncing
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[:-3000])
    (numbered(tmp_path / "broken", 9) / "x.png").write_text("not an image")
    Image.new("L", (9, 9)).save(numbered(tmp_path / "uneven", 9) / "été 4.PNG")
    unknown = encode(tmp_path / "unknown.avi", [RGB[:20, :32].copy()] * 9, "ffv1")
    unknown.write_bytes(unknown.read_bytes().replace(b"FFV1", b"QQQQ"))
    page = Image.fromarray(RGB)
    page.save(numbered(tmp_path / "stack", 9) / "z.tif", save_all=True, append_images=[page])
    short = numbered(tmp_path / "short", 5)
    for paths, options, cause in [
        ([tmp_path / "absent.mp4"], {}, "absent.mp4 does not exist"),
        ([tmp_path / "empty"], {}, "empty holds no"),
        ([tmp_path / "text.mp4"], {}, "text.mp4 cannot be read"),
        ([tmp_path / "cut.mp4"], {}, "cut.mp4 is cut short"),
        ([tmp_path / "broken"], {}, "x.png cannot be read"),
        ([tmp_path / "uneven"], {}, "été 4.PNG comes to 9 by 9"),
        ([unknown], {}, "unknown.avi is in a codec"),
        ([tmp_path / "stack"], {}, "z.tif holds several frames"),
        ([clip], {"labels": (tmp_path,)}, "is not a file"),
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
