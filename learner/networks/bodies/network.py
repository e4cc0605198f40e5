"""The body network, for filmed things: each is a picture that moves, turns and changes shape.

The encoder has no neural network. It finds ellipses in the foreground, cuts out each thing's
picture, and reads the picture with linear filters that the initialisation learned.
"""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from learner.gate import Code
from learner.networks.base import Errors, Frames, Network, Rows
from learner.networks.bodies import linking
from learner.networks.bodies.foreground import Foreground, in_channels, relit
from learner.networks.bodies.locating import Locator, Things
from learner.networks.bodies.pictures import Camera
from learner.networks.bodies.thresholds import Thresholds
from learner.networks.scene import thresholds as scene
from learner.networks.scene.scenery import Scenery

POSE_UNITS = ["x", "y", "size", "angle"]
ANGLE = POSE_UNITS.index("angle")


@dataclass(frozen=True)
class Appearance:
    """Pictures and filters are (..., channels + 1, side, side)."""

    limits: Thresholds
    templates: NDArray
    """Each thing's mean picture."""
    shapes: NDArray
    """The change of picture for a change of 1 in each shape unit. They are orthogonal."""
    head: NDArray
    """The filter that gives the log odds that the head is on the right."""
    headlong: NDArray
    """From 0 to 1, how reliably things move head first."""
    traits: NDArray
    """Filters that tell the things apart, together with `area_traits` times the log area."""
    area_traits: NDArray
    usual_traits: NDArray
    """(things, traits), in deviations. Look-alikes have equal rows."""
    unit_area: NDArray
    """Each thing's area at size 1. Look-alikes share theirs."""
    resting: NDArray
    """(things, 2): where an absent thing's x and y stay."""
    pixels: NDArray
    """(things, units): a change of 1 in a unit changes the frame as a move of this length does."""
    lighting: NDArray
    """(0 or 1, 2): the gain and offset for a change of 1 in the light's unit."""


class Readings(NamedTuple):
    """Of some frames, before heads and identities are settled."""

    poses: NDArray
    filtered: NDArray
    """(frames, things, 2, filters): for the axis as it is, and reversed."""
    others: NDArray
    """(frames, units): the light and the parts."""


class BodyNetwork(Network):
    sequential = True

    def __init__(
        self,
        arrays: dict[str, tuple[str, list[int]]],
        units: list[list[bool]],
        parts: int,
        templates: int,
        thresholds: dict[str, Any],
    ) -> None:
        """`arrays` has the type and shape of each array in `Foreground`, `Things` and `Appearance`.
        `units` says which of x, y, size, angle and the shapes each thing has."""
        super().__init__()
        self.thresholds = Thresholds(**thresholds)
        self.shape = {
            "arrays": arrays,
            "units": units,
            "parts": parts,
            "templates": templates,
            "thresholds": asdict(self.thresholds),
        }
        for name, (dtype, shape) in arrays.items():
            values = torch.randint(256, shape) if dtype == "uint8" else torch.rand(shape) + 1
            self.register_buffer(name, values.to(getattr(torch, dtype)))
        height, width, self.channels = arrays["background"][1]
        self.size, self.kept = (height, width), np.array(units)
        self.scenery = Scenery(height * width, parts, templates, scene.Thresholds.tolerance)

        names = POSE_UNITS + [f"shape {n}" for n in range(len(units[0]) - len(POSE_UNITS))]
        self.unit_names = [f"sprite {thing} {names[n]}" for thing, n in np.argwhere(self.kept)]
        self.angles = [n for n, name in enumerate(self.unit_names) if name.endswith("angle")]
        self.unit_names += ["light"] * arrays["lighting"][1][0]
        self.unit_names += [f"part {n}" for n in range(parts)]
        self.most_heads = self.thresholds.most_heads

    @classmethod
    def of(cls, camera: Camera, appearance: Appearance, units: NDArray, scenery: Scenery) -> Self:
        arrays = {
            field.name: np.asarray(getattr(group, field.name))
            for group in (camera.foreground, camera.things, appearance)
            for field in fields(group)[1:]
        }
        network = cls(
            {name: (array.dtype.name, list(array.shape)) for name, array in arrays.items()},
            units.tolist(),
            len(scenery.counts),
            len(scenery.templates),
            asdict(appearance.limits),
        )
        network.scenery = scenery
        for name, array in arrays.items():
            setattr(network, name, torch.from_numpy(array.copy()))
        return network

    def untrained(self) -> Self:
        """A random background and random pictures, for things of the same sizes."""
        control = super().untrained()
        for name in [field.name for field in fields(Things)[1:]] + ["blur", "peak", "lighting"]:
            setattr(control, name, self.get_buffer(name).clone())
        return control

    def _group(self, kind: Any) -> Any:
        arrays = (self.get_buffer(field.name).cpu().numpy() for field in fields(kind)[1:])
        return kind(self.thresholds, *arrays)

    @cached_property
    def camera(self) -> Camera:
        return Camera(self._group(Foreground), self._group(Things))

    @cached_property
    def appearance(self) -> Appearance:
        return self._group(Appearance)

    @cached_property
    def _filters(self) -> NDArray:
        """(values in a picture, 2 x filters): the head's, the shapes' and the traits'."""
        look = self.appearance
        shapes = look.shapes / np.square(look.shapes).sum(axis=(1, 2, 3), keepdims=True)
        filters = np.concatenate([look.head[None], shapes, look.traits])
        return np.concatenate([filters, filters[..., ::-1, ::-1]]).reshape(2 * len(filters), -1).T

    def encode(self, seen: Frames) -> Code:
        return torch.cat(list(self.follow(seen.split(self.batch))))

    def follow(self, batches: Iterable[Frames]) -> Iterator[Code]:
        locator = Locator(self.camera.things, float(self.camera.foreground.peak))
        lag, waiting, settled = self.thresholds.lag, [], None
        for frames in batches:
            waiting.append(self._read(frames, locator))
            while sum(len(each.poses) for each in waiting) > 2 * lag:
                readings = Readings(*map(np.concatenate, zip(*waiting, strict=True)))
                code, heads, order = self._settle(
                    Readings(*(a[: 2 * lag] for a in readings)), settled
                )
                # The first frame that is left over is settled too, and ties the rest to these.
                settled, waiting = (
                    (heads[lag], order[lag]),
                    [Readings(*(a[lag:] for a in readings))],
                )
                yield code[:lag]
        if waiting:
            readings = Readings(*map(np.concatenate, zip(*waiting, strict=True)))
            yield self._settle(readings, settled)[0]

    def _read(self, frames: Frames, locator: Locator) -> Readings:
        foreground, least_area = self.camera.foreground, self.camera.things.least_area
        even, light = foreground.light.undo(in_channels(frames.cpu().numpy(), self.channels))
        poses = np.stack([locator.locate(foreground.blobs(frame, least_area)) for frame in even])
        pictures = self.camera.take(even, poses).reshape(poses.size, -1)
        filtered = (pictures @ self._filters).reshape(*poses.shape, 2, -1)

        shift = light @ [foreground.light.levels.mean(), 1] - foreground.light.levels.mean()
        others = shift[:, None][:, : len(self.appearance.lighting)]
        if self.shape["parts"]:
            rgb = torch.from_numpy(in_channels(np.stack(even), 3)).to(frames.device)
            others = np.c_[others, self.scenery.encode(rgb)[0].cpu().numpy()]
        return Readings(poses, filtered, others)

    def _settle(
        self, readings: Readings, first: tuple[NDArray, NDArray] | None
    ) -> tuple[Code, NDArray, NDArray]:
        """The codes, with the choices of head and identity. `first` has the first frame's."""
        (poses, filtered, others), things, look = readings, self.camera.things, self.appearance
        linked = linking.followed(poses, things)
        evidence = linking.weighed(filtered[:, :, 0, 0], poses, things)
        evidence += (
            self.thresholds.motion_evidence
            * look.headlong
            * linking.forwards(poses, linked, things)
        )
        if first:
            evidence[0] = np.where(first[0], np.inf, -np.inf)
        heads = linking.head_first(poses, linked, evidence, things)
        filtered = np.where(heads[..., None], filtered[:, :, 0], filtered[:, :, 1])
        _, shapes, traits = np.split(filtered, [1, 1 + len(look.shapes)], axis=2)

        present = poses["area"][..., None] > 0
        traits = traits + np.log(poses["area"].clip(min=1))[..., None] * look.area_traits
        likeness = traits @ look.usual_traits.T - np.square(look.usual_traits).sum(axis=1) / 2
        order = linking.identities(poses, linked, likeness * present, first and first[1], things)

        chosen = np.arange(len(poses))[:, None], order
        angle = np.angle(np.where(heads, poses["axis"], -poses["axis"]))[chosen]
        centre, size = poses["centre"][chosen], poses["area"][chosen] / look.unit_area
        usual = (
            look.templates.reshape(len(things.area), -1)
            @ self._filters[:, 1 : 1 + len(look.shapes)]
        )
        code = np.dstack([centre.real, centre.imag, size, angle, shapes[chosen] - usual])
        absent = np.pad(look.resting, [(0, 0), (0, code.shape[2] - 2)])
        code = np.c_[np.where(present[chosen], code, absent)[:, self.kept], others]
        return torch.from_numpy(code).float().to(self.get_buffer("area").device), heads, order

    def _by_thing(self, code: Code) -> tuple[NDArray, NDArray]:
        """(frames, things, units) with 0 for the units that a thing lacks, and the other units."""
        values, count = code.detach().cpu().numpy(), self.kept.sum()
        table = np.zeros((len(code), *self.kept.shape), np.float32)
        table[:, self.kept] = values[:, :count]
        return table, values[:, count:]

    def decode(self, code: Code) -> Frames:
        camera, look = self.camera, self.appearance
        table, others = self._by_thing(code)
        scenery = self.scenery.decode(code[:, code.shape[1] - self.shape["parts"] :]).cpu().numpy()
        frames = in_channels(scenery.reshape(-1, *self.size, 3), self.channels)
        lights = [1, 0] + others[:, : len(look.lighting)] @ look.lighting
        for frame, units, light in zip(frames, table, lights.tolist(), strict=True):
            x, y, size, angle = units[:, : len(POSE_UNITS)].T.astype(float)
            pictures = look.templates + np.tensordot(units[:, len(POSE_UNITS) :], look.shapes, 1)
            pictures *= (size / self.thresholds.faded).clip(0, 1)[:, None, None, None]
            area = size.clip(min=0) * look.unit_area
            camera.draw(frame, pictures, x + 1j * y, np.exp(1j * angle), area)
            frame[:] = relit(frame, *light)
        return torch.from_numpy(in_channels(frames, 3)).to(code.device)

    @cached_property
    def _alike(self) -> NDArray:
        """(things, things)."""
        traits = np.c_[self.appearance.usual_traits, self.kept]
        return (traits[:, None] == traits).all(axis=2)

    @property
    def look_alikes(self) -> bool:
        return self._alike.sum() > len(self._alike)

    def match(self, previous: Code, current: Code) -> Code:
        if not self.look_alikes:
            return current
        (before, _), (after, others) = self._by_thing(previous), self._by_thing(current)
        apart = np.square(before[:, :, None, :2] - after[:, None, :, :2]).sum(axis=3)
        for units, cost in zip(after, np.where(self._alike, apart, np.inf), strict=True):
            units[:] = units[linear_sum_assignment(cost)[1]]
        return torch.from_numpy(np.c_[after[:, self.kept], others]).to(current)

    def difference(self, previous: Code, current: Code) -> Code:
        """`current - previous`, with angles taken the short way round."""
        difference = current - previous
        turn = difference[:, self.angles]
        difference[:, self.angles] = (turn + torch.pi) % (2 * torch.pi) - torch.pi
        return difference

    def change(self, previous: Code, current: Code) -> Code:
        """A turn counts as far as it moves the thing's ends, and so on."""
        others = [1 / self.thresholds.least_light] * len(self.appearance.lighting)
        others += [scene.Thresholds.template_change] * self.shape["parts"]
        certain = min(1, self.thresholds.certain_change * self.camera.things.step[0])
        scale = previous.new_tensor([*self.appearance.pixels[self.kept] / certain, *others])
        return scale * self.difference(previous, current).abs()

    def error(self, seen: Code, code: Code, rows: Rows) -> Errors:
        """Against the frames' own codes: training changes only the heads, so it draws nothing."""
        return self.change(seen[rows], code).square().sum(dim=1)
