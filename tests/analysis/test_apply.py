"""`analysis.apply`: from a clip to a table and an overlay."""

import shutil
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

import learner
from analysis.apply.overlay import COLOURS
from analysis.apply.table import Columns, rows_of
from collect import shards
from collect.video.frames import open_clip

DATA = Path(__file__).parents[2] / "data"
FRAMES, RATE, CROP = 240, 25, (40, 8, 200, 160)
TIME = np.arange(FRAMES) / 14
CENTRES = 140 + 70 * np.sin(TIME) + 1j * (88 + 50 * np.sin(1.4 * TIME + 0.5))
HEADINGS = np.angle(np.gradient(CENTRES))
GONE = np.arange(FRAMES) // 20 == 5
POSE = [f"unit/sprite 0 {name}" for name in ["x", "y", "size", "angle"]]


def pictures():
    random = np.random.default_rng(0)
    for centre, heading, gone in zip(CENTRES, HEADINGS, GONE, strict=True):
        frame = random.normal(170, 3, (176, 256, 1)).repeat(3, axis=2).astype(np.uint8)
        if not gone:
            head = centre + 8 * np.exp(1j * heading)
            cv2.ellipse(
                frame, ((centre.real, centre.imag), (36, 14), np.degrees(heading)), (50,) * 3, -1
            )
            cv2.circle(frame, (round(head.real), round(head.imag)), 4, (0, 0, 0), -1)
        yield frame


def write_video(path, frames):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", RATE, options={"preset": "ultrafast"})
        stream.cctx.height, stream.cctx.width = frames[0].shape[:2]
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        file.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("clip") / "animal.mp4", list(pictures()))


@pytest.fixture(scope="module")
def run(made_once, clip):
    folder = made_once("animal", "collect.video", clip, "--crop", *CROP, "--size", 80)
    return made_once("animal-run", "learner.train", folder, "--preset", "scene", "--steps", 5)


def require_the_animal(table, rows=slice(None), shift=0):
    centres, headings, gone = CENTRES[rows] + shift, HEADINGS[rows], GONE[rows]
    assert table["frame"].tolist() == list(range(len(gone)))
    assert (table[POSE].isna().to_numpy() == gone[:, None]).all()
    x, y, _, angle = table[POSE].to_numpy()[~gone].T
    error = x + 1j * y - centres[~gone]
    assert abs(error).max() < 3 and abs(error.mean()) < 0.4
    assert abs(np.angle(np.exp(1j * (angle - headings[~gone])))).max() < 0.2


def test_every_frame_has_a_row_in_the_originals_pixels(command, run, clip, tmp_path):
    printed = command("analysis.apply", run, clip, "--out", tmp_path / "units.csv")
    table = pd.read_csv(printed.out.strip())
    assert [*table][:6] == ["frame", "time", *POSE] and "--overlay" in printed.err
    np.testing.assert_allclose(table["time"], np.arange(FRAMES) / RATE)
    require_the_animal(table)
    assert b"nan" not in (tmp_path / "units.csv").read_bytes()


def test_images_with_another_crop_have_no_time_and_tables_of_their_own(command, run, tmp_path):
    run, written = shutil.copytree(run, tmp_path / "run"), []
    for day, first in enumerate([0, 95]):
        (folder := tmp_path / f"day{day}/=images").mkdir(parents=True)
        for number, frame in enumerate(list(pictures())[first : first + 10]):
            Image.fromarray(frame[:, 30:]).save(folder / f"{number}.bmp")
        crop = ["--crop", CROP[0] - 30, *CROP[1:]]
        written.append(command("analysis.apply", run, folder, *crop, "--overlay").out.split("\n"))
    for (table, film, _), first in zip(written, [0, 95], strict=True):
        require_the_animal(pd.read_csv(table), np.s_[first : first + 10], shift=-30)
        assert pd.read_csv(table)["time"].isna().all()
        assert len(open_clip(film).survey()[0]) == 10


def test_the_overlay_plays_in_chromium_and_marks_the_animal(command, run, clip, tmp_path):
    film = tmp_path / "film.mp4"
    command("analysis.apply", run, clip, "--out", tmp_path / "a.csv", "--overlay", film)
    (tmp_path / "page.html").write_text('<video src="film.mp4" muted></video>')
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "page.html").as_uri())
        page.evaluate("document.querySelector('video').play()")
        page.wait_for_function("document.querySelector('video').currentTime > 0.1")
        duration = page.evaluate("document.querySelector('video').duration")
    assert duration == pytest.approx(FRAMES / RATE, abs=0.05)

    overlay, zoom = open_clip(film), 480 / CROP[2]
    for picture in overlay.pictures({30, 110, 200}):
        marked = abs(overlay.rgb(picture) - np.array(COLOURS[0])).max(axis=2) < 60
        above, beneath = np.split(marked, [round(CROP[3] * zoom)])
        centre = (CENTRES[picture.number] - complex(*CROP[:2])) * zoom
        near = abs(np.argwhere(above) @ [1j, 1] - centre) < 10
        assert near.sum() > 40 if picture.number != 110 else not above.any()
        assert beneath[:, 160:].any()


def test_only_its_own_files_are_replaced(command, refusal, run, clip, tmp_path):
    short = write_video(tmp_path / "short.mp4", [next(pictures())] * 3)
    table, film, before = tmp_path / "a.csv", tmp_path / "a.mp4", short.read_bytes()
    for _ in range(2):
        command("analysis.apply", run, short, "--out", table, "--overlay", film)
    line = ["analysis.apply", run, short, "--out", table]
    assert "did not write" in refusal(*line, "--overlay", short) and short.read_bytes() == before
    assert "itself" in refusal("analysis.apply", run, film, "--out", table, "--overlay", film)
    assert "does not scale" in refusal(*line, "--crop", 0, 0, 30, 100)
    table.write_text("frame,notes\n")
    assert "did not write" in refusal(*line)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.mp4", "short.mp4"]


def test_a_stored_scene_run_reads_an_enlarged_game(command, tmp_path):
    (shard,) = shards.open_folder(DATA)
    frames = shard.rgb(np.arange(40))
    for number, frame in enumerate(frames):
        Image.fromarray(frame.repeat(2, 0).repeat(2, 1)).save(tmp_path / f"{number}.bmp")
    command("analysis.apply", run := DATA / "run-scene-3", tmp_path, "--out", tmp_path / "a.csv")
    table, codes = pd.read_csv(tmp_path / "a.csv"), learner.load(run).encode(frames)
    across = table["unit/sprite 0 left"] + table["unit/sprite 0 right"] + 1
    assert across.max() == pytest.approx(32, abs=1e-3), "the paddle is 16 pixels wide"
    np.testing.assert_allclose(table["unit/sprite 0 x"], 2 * codes[:, 0] + 0.5, atol=1e-3)
    assert np.array_equal(table["unit/sprite 1 x"].isna(), codes[:, 5] == 0)


def test_keypoints_fade_and_only_headings_follow_wide_pixels():
    names = ["angle 0", "keypoint 1 x", "keypoint 1 y", "keypoint 1 size", "keypoint 10 x"]
    names += ["keypoint 10 y", "keypoint 10 size", *(name[5:] for name in POSE)]
    module = SimpleNamespace(network=SimpleNamespace(size=(50, 50)))
    model = SimpleNamespace(unit_names=names, angles=[0, 10], size=(100, 100), module=module)
    code = np.array([[1, 5, 5, 0.02, 9.5, 9.5, 0.9, 9.5, 9.5, 0.1, np.pi / 4]])
    units = Columns.of(model).in_original(code, shards.View((10, 0, 100, 200), (1, 0.5)))
    wanted = [1, *[np.nan] * 3, 19.5, 19.5, 0.9, 29.5, 39.5, 0.1, np.arctan(2)]
    np.testing.assert_allclose(units[0], wanted)


def test_memory_does_not_grow_with_the_clip(run, tmp_path):
    model, peaks = learner.load(run), []
    frame = np.full((64, 80, 3), 170, np.uint8)
    for count in 800, 2400:
        long = open_clip(write_video(tmp_path / f"{count}.mp4", [frame] * count))
        tracemalloc.start()
        rows = sum(len(units) for _, units in rows_of(model, Columns.of(model), long, None))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert rows == count
    assert peaks[1] < peaks[0] + 800 * frame.nbytes
