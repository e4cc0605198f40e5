"""An object in a lit room, on the grid of Shapes3D (Burgess and Kim 2018)."""

from colorsys import hsv_to_rgb
from functools import cache

import cv2
import numpy as np

from collect.shapes.solids import X, Y, Z, hit

SIZE = 64
HUES = np.arange(10) / 10
GRID = {
    "floor_hue": HUES,
    "wall_hue": HUES,
    "object_hue": HUES,
    "scale": np.linspace(0.75, 1.25, 8),
    "shape": np.arange(4),
    "orientation": np.radians(np.linspace(-30, 30, 15)),
}
PERIODS = {"floor_hue": 1.0, "wall_hue": 1.0, "object_hue": 1.0}

# The colours of the hues, and last that of the sky.
COLOURS = 255 * np.array([*(hsv_to_rgb(hue, 1, 1) for hue in HUES), (0.6, 0.85, 1)], np.float32)
SUBPIXELS = 3  # rays along each side of a pixel, to antialias the edges

# Lengths are in radii of an object at scale 1, which stands in the middle of a square room.
WALL_DISTANCE, WALL_HEIGHT = 7.0, 4.0
CAMERA_DISTANCE, CAMERA_HEIGHT, AIM_HEIGHT = 6.5, 3.4, 1.8
HALF_VIEW = 0.46  # the tangent of half the field of view
SUN = (0.42 * X + 0.72 * Y + 0.55 * Z).astype(np.float32)
SUNLIGHT = 0.75
AMBIENT = 0.45  # without it a shadow would be black and show no hue
# Of floor, walls, object and sky. Were they equal, a cube could vanish before a wall of its hue.
ALBEDO = np.array([0.93, 0.88, 1, 1], np.float32)


def draw(
    floor_hue: int, wall_hue: int, object_hue: int, scale: int, shape: int, orientation: int
) -> np.ndarray:
    """The RGB frame at these indices into `GRID`."""
    colours = COLOURS[[floor_hue, wall_hue, object_hue, -1]]
    frame = cv2.transform(_lighting(scale, shape, orientation), colours.T)
    return cv2.convertScaleAbs(frame)


@cache
def _lighting(scale: int, shape: int, orientation: int) -> np.ndarray:
    """How much light each pixel gets from the floor, the walls, the object and the sky."""
    radius = float(GRID["scale"][scale])
    camera, rays, floor, surface, light = _empty_room(orientation)
    light = light.copy()
    on_floor = np.flatnonzero(surface == 0)
    shadow = hit(shape, floor[:, on_floor] / radius, SUN)[0]
    light[on_floor[np.isfinite(shadow)]] = AMBIENT

    distance, normal = hit(shape, camera / radius, rays)
    on_object = np.isfinite(distance)
    surface = np.where(on_object, 2, surface)
    light = np.where(on_object, _lambert(normal), light)

    layers = np.zeros((len(light), 4), np.float32)
    layers[np.arange(len(light)), surface] = light * ALBEDO[surface]
    fine = layers.reshape(SIZE * SUBPIXELS, SIZE * SUBPIXELS, 4)
    return cv2.resize(fine, (SIZE, SIZE), interpolation=cv2.INTER_AREA)


@cache
def _empty_room(orientation: int) -> tuple[np.ndarray, ...]:
    """The camera, and each ray's direction, point on the floor's plane, surface and light."""
    angle = float(GRID["orientation"][orientation])
    sine, cosine = np.float32(np.sin(angle)), np.float32(np.cos(angle))
    camera = CAMERA_DISTANCE * (sine * X + cosine * Z) + CAMERA_HEIGHT * Y
    ahead = AIM_HEIGHT * Y - camera
    ahead /= np.linalg.norm(ahead)
    right = cosine * X - sine * Z
    up = np.cross(right, ahead, axis=0)
    side = SIZE * SUBPIXELS
    rows, columns = (np.indices((side, side), np.float32).reshape(2, -1) + 0.5) / side * 2 - 1
    rays = ahead + HALF_VIEW * (columns * right - rows * up)
    rays /= np.linalg.norm(rays, axis=0)

    with np.errstate(divide="ignore"):
        to_walls = (np.copysign(WALL_DISTANCE, rays) - camera)[::2] / rays[::2]
        floor = camera - rays * camera[1] / rays[1]
    height = camera[1] + to_walls.min(axis=0) * rays[1]
    surface = np.select([height < 0, height < WALL_HEIGHT], [0, 1], 3)
    wall_normal = -np.sign(rays) * np.where(to_walls[0] < to_walls[1], X, Z)
    light = np.select([surface == 0, surface == 1], [_lambert(Y), _lambert(wall_normal)], 1)
    return camera, rays, floor, surface, light


def _lambert(normal: np.ndarray) -> np.ndarray:
    return np.minimum(1, AMBIENT + SUNLIGHT * (normal * SUN).sum(axis=0).clip(0))
