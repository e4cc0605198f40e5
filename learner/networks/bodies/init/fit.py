"""The initialisation of the body network, which is all that it learns apart from the heads."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from learner.networks.bodies import linking
from learner.networks.bodies.foreground import Foreground, in_channels
from learner.networks.bodies.init import appearance
from learner.networks.bodies.init.background import FIRST_BLUR, first_foreground, refined
from learner.networks.bodies.init.census import Census
from learner.networks.bodies.locating import Locator
from learner.networks.bodies.network import Appearance, BodyNetwork
from learner.networks.bodies.pictures import Camera
from learner.networks.bodies.sample import Sample
from learner.networks.bodies.thresholds import Thresholds
from learner.networks.scene import thresholds as scene
from learner.networks.scene.init.blobs import differs
from learner.networks.scene.init.parts import Part, assemble, find_parts
from learner.networks.scene.scenery import Scenery

CHUNK = 64  # frames whose pictures are taken at a time, which bounds the memory


class Survey(NamedTuple):
    sample: Sample
    camera: Camera
    census: Census


def _grey_if_it_is(sample: Sample, limits: Thresholds) -> Sample:
    """Grey video is three times as fast in one channel."""
    some = sample.spread(CHUNK)
    grey = abs(some - in_channels(some, 1).astype(np.int16)).max() <= limits.least_contrast
    return replace(sample, frames=in_channels(sample.frames, 1)) if grey else sample


def survey(sample: Sample, limits: Thresholds) -> Survey | None:
    """The background and the things before it. None if nothing moves."""
    sample = _grey_if_it_is(sample, limits)
    foreground = first_foreground(sample.spread(limits.still_frames), limits)
    frames = np.stack(foreground.light.undo(sample.spread(limits.still_frames))[0])
    some = sample.shortened(limits.census_frames)
    census = Census.of(some, foreground)
    if not (found := census.things()):
        return None

    things, peak = found
    covered = census.covered(frames)
    strength = np.sum(
        [
            [s[m].sum() for s in foreground.strengths(f)]
            for f, m in zip(frames, covered, strict=True)
        ],
        axis=0,
    )
    polarity = strength >= limits.rare_polarity * strength.sum()
    blur = max(FIRST_BLUR, 2 * int(limits.blur * things.extent[:, 1].min() / 2) + 1)
    foreground = refined(foreground, frames, covered, blur)
    foreground = replace(foreground, polarity=polarity, peak=np.array(peak))
    census = Census.of(some, foreground)
    if not (found := census.things()):
        return None
    return Survey(sample, Camera(replace(foreground, peak=np.array(found[1])), found[0]), census)


def fit_bodies(found: Survey) -> BodyNetwork:
    sample, camera, census = found
    foreground, things = camera.foreground, camera.things
    frames, light = foreground.light.undo(sample.frames)
    located = []
    for frame, follows in zip(frames, sample.follows, strict=True):
        if not follows:
            locator = Locator(things, float(foreground.peak))
        located.append(locator.locate(foreground.blobs(frame, things.least_area)))
    poses = np.stack(located)
    chunks = [np.s_[first : first + CHUNK] for first in range(0, len(poses), CHUNK)]
    pictures = np.concatenate([camera.take(frames[chunk], poses[chunk]) for chunk in chunks])
    linked = linking.followed(poses, things) & sample.follows[:, None]

    head, forward, heads = appearance.learn_heads(pictures, poses, linked, sample.run, things)
    pictures[~heads] = pictures[~heads][..., ::-1, ::-1]
    traits, area_traits, usual, order = appearance.learn_identities(
        pictures, poses, linked, sample.run, things
    )
    linked &= np.roll(order, 1, axis=0).argsort(axis=1) == order.argsort(axis=1)
    chosen = np.arange(len(poses))[:, None], order
    pictures, poses, linked = pictures[chosen], poses[chosen], linked[chosen]
    kind = (usual[:, None] == usual).all(axis=2).argmax(axis=1)
    later = sample.later(things.limits.still_frames)
    before, after = (
        camera.take([frames[row] for row in later - back], poses[later]) for back in (1, 0)
    )
    repeated = np.square(after - before).sum(axis=(0, 2, 3, 4)) / (poses["area"][later] > 0).sum(
        axis=0
    ).clip(min=1)
    templates, shapes, shows = appearance.learn_shapes(
        pictures, poses, linked, kind, repeated, things
    )

    present = poses["area"] > 0
    resting = (poses["centre"] * present).sum(axis=0) / present.sum(axis=0).clip(min=1)
    look = Appearance(
        things.limits,
        templates,
        shapes,
        head,
        np.array(forward),
        traits,
        area_traits,
        usual,
        np.array([np.median(poses["area"][present & (kind == each)]) for each in kind]),
        np.c_[resting.real, resting.imag],
        _pixels(camera, templates, shapes),
        _lighting(light, sample.follows, foreground),
    )
    units = np.c_[np.ones((len(kind), 3), bool), things.turns, shows]
    return BodyNetwork.of(camera, look, units, _scenery(sample, census))


def _pixels(camera: Camera, templates: NDArray, shapes: NDArray) -> NDArray:
    """For each thing and unit, the move that changes a frame as much as a change of 1 does."""
    length = camera.things.extent[:, 0]
    slope = np.square(np.gradient(templates, axis=(2, 3))).sum(axis=(0, 2, 3, 4)) / 2
    move = np.sqrt(slope + 1) * camera.side / (2 * camera.radius(camera.things.area))
    shape = np.sqrt(np.square(shapes).sum(axis=(1, 2, 3))) / move[:, None]
    return np.c_[np.ones((len(length), 2)), length / 4, length / 2, shape]


def _lighting(light: NDArray, follows: NDArray, foreground: Foreground) -> NDArray:
    """The gain and offset for each level by which the light drifts, unless it only flickers."""
    limits, change = foreground.limits, light - [1, 0]
    shift = change @ [foreground.light.levels.mean(), 1]
    steps = np.square(np.diff(shift))[follows[1:]].mean()
    if shift.std() < limits.least_light or steps > limits.slow_light * shift.var():
        return np.zeros((0, 2))
    return (shift @ change / (shift @ shift))[None]


def _scenery(sample: Sample, census: Census) -> Scenery:
    """The background, with the parts that change cleanly and seldom, such as a lamp."""
    foreground, limits, usual = census.foreground, census.foreground.limits, scene.Thresholds()
    later = sample.later(limits.part_pairs)
    frames = np.stack(foreground.light.undo(sample.frames[np.c_[later - 1, later].ravel()])[0])
    covered = census.covered(frames)
    frames, background = (in_channels(each, 3) for each in (frames, foreground.background))
    changed = differs(frames, background, usual.tolerance)
    parts = find_parts(frames, sample.run[later], changed, covered, usual)

    def is_clean(part: Part) -> bool:
        bare = ~covered.reshape(len(later), 2, -1)[..., part.pixels].any(axis=(1, 2))
        seen = frames.reshape(len(frames), -1, 3)[np.ix_(bare.repeat(2), part.pixels)]
        if not len(seen) or len(part.pixels) < usual.smallest_part:
            return False
        seen = seen.reshape(len(seen), -1)
        errors = cdist(seen, part.templates.reshape(len(part.templates), -1), "sqeuclidean")
        shown = errors.argmin(axis=1)
        switches = shown[::2] != shown[1::2]
        return (
            errors.min(axis=1).mean() < limits.clean_part * seen.var(axis=0).sum()
            and switches.mean() < limits.restless_part
        )

    return assemble(background, [*filter(is_clean, parts)], usual.tolerance)
