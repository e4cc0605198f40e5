"""The tracker on real animals, beside OpenCV's background subtraction: `clips.py FOLDER`.

FOLDER holds `flies/`, with SLEAP's sample video of two flies and its predictions as `labels.csv`
(frame, fly0_thorax_x, fly0_thorax_y, fly0_head_x and so on), and `mouse/`, with DeepLabCut's
open-field video and its labelled stills in `labeled/`.
"""

import time
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd
from lab import Lab
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.optimize import linear_sum_assignment
from tyro.conf import Positional

import learner
from collect import cli
from collect.shards import open_folder
from collect.video.frames import read_frames
from learner.pairs import Pairs
from learner.summary import changed_errors

SIZE = 210  # collect.video's default, which the baseline gets too
# The baseline's settings. The labels choose among them, and among its rules for the head.
DEVIATIONS, OPENINGS, HEAD_RULES = (5, 10, 20, 30), (3, 5, 7), ("motion", "thin end", "thick end")
SMOOTHING = 51  # frames over which motion votes for the head


@dataclass
class Options:
    """Print the table of real clips in docs/results.md."""

    folder: Positional[Path]
    """Holds flies/ and mouse/."""
    seeds: int = 3


@dataclass
class Clip:
    """Points are x + iy in the original's pixels, as (frames, animals)."""

    name: str
    video: Path
    scored: Path
    centres: NDArray
    headings: NDArray
    degrees: int


def clips_in(folder: Path) -> list[Clip]:
    def points(table: pd.DataFrame) -> NDArray:
        return table.to_numpy()[:, ::2] + 1j * table.to_numpy()[:, 1::2]

    flies, mouse = (next((folder / name).glob("*.mp4")) for name in ("flies", "mouse"))
    labels, stills = pd.read_csv(folder / "flies/labels.csv"), folder / "mouse/labeled"
    thorax, head = (points(labels.filter(like=part)) for part in ("thorax", "head"))
    labels = pd.read_csv(next(stills.glob("*.csv")), header=[1, 2], index_col=0)
    snout, tail = (points(labels[part]) for part in ("snout", "tailbase"))
    return [
        Clip("Flies", flies, flies, thorax, np.angle(head - thorax), 20),
        Clip("Mouse", mouse, stills, (snout + tail) / 2, np.angle(snout - tail), 30),
    ]


def scores(clip: Clip, centres: NDArray, headings: NDArray) -> dict[str, float]:
    """Each is the worst over the animals. A frame without the animal counts as a wrong heading."""
    apart = np.nan_to_num(abs(clip.centres[:, :, None] - centres[:, None]), nan=1e4)
    order = linear_sum_assignment(apart.mean(axis=0))[1]
    centres, turn = centres[:, order], np.exp(1j * (headings[:, order] - clip.headings))
    near = abs(np.angle(turn, deg=True)) < clip.degrees
    both = product(zip(centres.T, clip.centres.T, strict=True), (np.real, np.imag))
    r = [pd.Series(part(ours)).corr(pd.Series(part(theirs))) for (ours, theirs), part in both]
    found = {
        "position, lowest r": np.min(r),
        "position, median error in pixels": np.nanmedian(abs(centres - clip.centres), axis=0).max(),
        f"heading within {clip.degrees} degrees": (
            near.sum(0) / np.isfinite(clip.headings).sum(0)
        ).min(),
    }
    if len(order) > 1:
        matches = np.array([linear_sum_assignment(each)[1] for each in apart])
        found["exchanges of identity"] = np.diff(matches, axis=0).any(axis=1).sum()
    return found


def ours(lab: Lab, clip: Clip, seed: int) -> dict[str, float]:
    shards = lab.work / lab.collect(clip.name, "collect.video", clip.video.resolve())
    run = lab.work / lab.train(clip.name, seed, "--preset", "scene")
    apply = ["analysis.apply", run, clip.scored.resolve(), "--out", run / "units.csv"]
    lab.once(f"apply {run.name}", "-m", *apply)
    table, model = pd.read_csv(run / "units.csv"), learner.load(run)
    x, y, angle = (table.filter(regex=f" {unit}$").to_numpy() for unit in ("x", "y", "angle"))
    held_out = Pairs(open_folder(shards), model.run.held_out, seed).held_out_pairs()
    frames = held_out.sample(1024, model.size)[0]
    previous, current = frames[::2], frames[1::2]
    errors = changed_errors(model.predict(previous, current), previous, current).sum(axis=0)
    return scores(clip, x + 1j * y, angle) | {
        "animals found": x.shape[1],
        "prediction error, over repeating the frame": errors[0] / errors[1],
        "processor seconds to fit": lab.seconds(run.name),
    }


def baseline(clip: Clip) -> dict[str, float]:
    """MOG2, fitted to the whole video and then held still, and told how many animals there are."""
    video, scored = (list(read_frames(path, size=SIZE)) for path in (clip.video, clip.scored))
    began = time.process_time()
    subtractor = cv2.createBackgroundSubtractorMOG2(len(video), detectShadows=False)
    subtractor.setBackgroundRatio(0.5)  # or an animal that rests becomes background
    for index in np.random.default_rng(0).permutation(len(video)):
        subtractor.apply(video[index].pixels)
    seconds, trials = time.process_time() - began, []
    for deviations in DEVIATIONS:
        subtractor.setVarThreshold(deviations**2)
        masks = [subtractor.apply(frame.pixels, learningRate=0) for frame in scored]
        for opening in OPENINGS:
            centres, axes, skews = follow(masks, opening, clip.centres.shape[1])
            original = scored[0].view.to_original(np.dstack([centres.real, centres.imag])) @ [1, 1j]
            for rule in HEAD_RULES:
                trials.append(scores(clip, original, heads(centres, axes, skews, rule)))

    def merit(trial: dict[str, float]) -> float:
        r, _, heading, *_ = trial.values()
        return np.nan_to_num(r) + heading

    return max(trials, key=merit) | {"processor seconds to fit": seconds}


def follow(masks: list[NDArray], opening: int, count: int) -> NDArray:
    """The largest blobs' centres, axes and skews, linked to the nearest in the frame before."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (opening, opening))
    found, last = np.full((3, len(masks), count), np.nan, complex), np.zeros((2, count), complex)
    for number, mask in enumerate(masks):
        mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc)
        _, labels, stats, _ = cv2.connectedComponentsWithStats(mask)
        areas = stats[1:, cv2.CC_STAT_AREA]
        largest = [i for i in np.argsort(-areas)[:count] if areas[i] > 0.2 * areas.max()]
        blobs = [np.argwhere(labels == index + 1) @ [1j, 1] for index in largest]
        if len(blobs) == 1 < count:  # they touch
            points = np.c_[blobs[0].real, blobs[0].imag]
            member = kmeans2(points, count, minit="++", seed=0)[1]
            blobs = [blobs[0][member == index] for index in np.unique(member)]
        apart = abs(last[0][:, None] - np.array([blob.mean() for blob in blobs]))
        for animal, index in zip(*linear_sum_assignment(apart), strict=True):
            offsets = blobs[index] - blobs[index].mean()
            axis = np.exp(0.5j * np.angle((offsets**2).sum()))
            axis *= np.copysign(1, (axis * last[1, animal].conj()).real)
            last[:, animal] = blobs[index].mean(), axis
            found[:, number, animal] = *last[:, animal], ((offsets / axis).real ** 3).mean()
    return found


def heads(centres: NDArray, axes: NDArray, skews: NDArray, rule: str) -> NDArray:
    if rule == "motion":
        votes = (np.gradient(centres, axis=0) * axes.conj()).real
    else:
        votes = skews.real * (1 if rule == "thin end" else -1)
    votes = pd.DataFrame(np.sign(votes)).rolling(SMOOTHING, 1, center=True).mean().to_numpy()
    return np.angle(axes * np.where(votes < 0, -1, 1))


def span(values: list[float]) -> str:
    low, high = (
        f"{value:.3f}" if 0 < value < 1 else f"{value:.3g}" for value in (min(values), max(values))
    )
    return low if low == high else f"{low} to {high}"


def main(options: Options) -> None:
    cv2.setNumThreads(0)
    print(f"| | `--preset scene`, {options.seeds} seeds | OpenCV |\n| --- | --- | --- |")
    for clip in clips_in(options.folder):
        with TemporaryDirectory() as work:
            runs = [ours(Lab(Path(work), jobs=1), clip, seed) for seed in range(options.seeds)]
        theirs = baseline(clip)
        for name in runs[0]:
            rival = span([theirs[name]]) if name in theirs else "-"
            print(f"| {clip.name}: {name} | {span([run[name] for run in runs])} | {rival} |")


if __name__ == "__main__":
    cli.run(Options, main)
