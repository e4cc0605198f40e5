"""Where rays meet simple solids. Points are (3, rays) with y up, and directions have length 1."""

from typing import NamedTuple

import numpy as np

ROUND, UPRIGHT = np.array([[1], [1], [1]], np.float32), np.array([[1], [0], [1]], np.float32)
X, Y, Z = np.eye(3, dtype=np.float32)[..., None]


class Span(NamedTuple):
    """The distances at which each ray enters and leaves a convex solid. NaN where it misses."""

    near: np.ndarray
    far: np.ndarray
    normal: np.ndarray
    """Of the surface where the ray enters."""


def hit(shape: int, origin: np.ndarray, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distance (infinite for a miss) and normal at which each ray first meets the shape.

    The shapes are a cube, a cylinder, a sphere and a capsule, each of radius 1 and standing on the
    origin.
    """

    def slab(axis: np.ndarray, low: float, high: float) -> Span:
        start, speed = (axis * origin).sum(0), (axis * direction).sum(0)
        ends = (low - start) / speed, (high - start) / speed
        return Span(np.minimum(*ends), np.maximum(*ends), -np.sign(speed) * axis)

    def round_about(height: float, axes: np.ndarray) -> Span:
        start, speed = (origin - height * Y) * axes, direction * axes
        a, b, c = (speed**2).sum(0), (start * speed).sum(0), (start**2).sum(0) - 1
        root = np.sqrt(b**2 - a * c)
        near = (-b - root) / a
        return Span(near, (-b + root) / a, start + near * speed)

    with np.errstate(divide="ignore", invalid="ignore"):
        match shape:  # a union of intersections
            case 0:
                parts = [[slab(X, -1, 1), slab(Y, 0, 2), slab(Z, -1, 1)]]
            case 1:
                parts = [[round_about(0, UPRIGHT), slab(Y, 0, 2)]]
            case 2:
                parts = [[round_about(1, ROUND)]]
            case _:
                ends = [[round_about(height, ROUND)] for height in (1, 2.2)]
                parts = [[round_about(0, UPRIGHT), slab(Y, 1, 2.2)], *ends]
    distance, normal = np.array(np.inf, np.float32), Y
    for near, far, facing in map(_intersection, parts):
        closer = (near > 0) & (near <= far) & (near < distance)
        distance, normal = np.where(closer, near, distance), np.where(closer, facing, normal)
    return distance, normal


def _intersection(spans: list[Span]) -> Span:
    near, far, normal = spans[0]
    for span in spans[1:]:
        normal = np.where(span.near > near, span.normal, normal)
        near, far = np.maximum(near, span.near), np.minimum(far, span.far)
    return Span(near, far, normal)
