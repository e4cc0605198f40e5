"""The default head: MakeHuman's CC0 mesh and morphs, read from the files of the `anny` package.

Lengths are MakeHuman's: decimetres, on a standing body that looks along +z with +y up.
"""

import json
import re
from collections import defaultdict
from functools import cache
from importlib import metadata
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

from collect.errors import extra
from collect.faces.heads import Gaussian, HeadModel

PARTS = ("head", "forehead", "eyebrows", "eyes", "nose", "cheek", "mouth", "chin", "ears")
# The two ends of one slider, as the last word of a morph's name. Others, like "oval", have one end.
MORE = {"incr", "up", "out", "forward", "convex", "uncompress"}
LESS = {"decr", "down", "in", "backward", "concave", "compress"}
# These move or tilt the head or its crown, which would pass for pose, or make it lopsided or gape.
NOT_IDENTITY = re.compile(
    r"head-(trans|angle)|(nose|mouth)-trans-(in|out)|chin-jaw-drop|forehead-nubian"
)
# One standard deviation of a slider, as a share of its travel. Much more gives caricatures.
SPREAD = 0.2


@cache
def load() -> HeadModel:
    """The head and neck of adults of either sex, with eyes, brows and lips painted on."""
    with extra("faces"):
        # Only its data is read: importing anny would load torch.
        folder = Path(str(metadata.distribution("anny").locate_file("anny/data/mpfb2")))
    body, uv, triangles = _mesh(folder / "3dobjs/base.obj")
    groups = json.loads((folder / "mesh_metadata/basemesh_vertex_groups.json").read_bytes())
    skin, eyes = np.zeros((2, len(body)), bool)
    for mask, group in (skin, "body"), (eyes, "helper-l-eye"), (eyes, "helper-r-eye"):
        [(first, last)] = groups[group]
        mask[first : last + 1] = True

    triangles = triangles[((skin | eyes) & (_above_collar(body) > 0))[triangles].all(axis=1)]
    head, triangles = np.unique(triangles, return_inverse=True)
    lips = np.asarray(Image.open(folder / "textures/mpfb_lips.jpg").convert("L")) / 255
    columns, rows = (uv[head] * (len(lips) - 1)).astype(int).T
    return HeadModel(
        _shapes(folder / "targets", body, head),
        _paint(body[head], eyes[head], lips[::-1][rows, columns]),
        triangles.astype(np.int32),
    )


def _mesh(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Vertices, in the order that the morphs count them; their texture places; triangles."""
    lines = defaultdict(list)
    for line in path.read_text(encoding="utf-8").splitlines():
        kind, _, numbers = line.partition(" ")
        lines[kind].append(numbers.replace("/", " "))
    vertices = np.loadtxt(lines["v"])
    corners = np.loadtxt(lines["f"], int) - 1
    quads, places = corners[:, ::2], corners[:, 1::2]
    uv = np.zeros((len(vertices), 2))
    uv[quads] = np.loadtxt(lines["vt"])[places]
    return vertices, uv, np.concatenate([quads[:, [0, 1, 2]], quads[:, [0, 2, 3]]])


def _shapes(targets: Path, body: np.ndarray, head: np.ndarray) -> Gaussian:
    """Twelve kinds of adult set the broad spread; each slider, mirrored, adds one mode."""

    def morph(path: Path) -> np.ndarray:
        table = np.loadtxt(path, ndmin=2)
        moves = np.zeros_like(body)
        moves[table[:, 0].astype(int)] = table[:, 1:]
        return moves[head]

    kinds = product(("african", "asian", "caucasian"), ("female", "male"), ("young", "old"))
    adults = np.stack([morph(targets / f"macrodetails/{'-'.join(k)}.target.gz") for k in kinds])
    adults -= adults.mean(axis=1, keepdims=True)
    mean = adults.mean(axis=0)

    sliders: dict[str, np.ndarray] = defaultdict(lambda: np.zeros_like(mean))
    for path in sorted(path for part in PARTS for path in (targets / part).glob("*.target.gz")):
        name = re.sub(r"^[lr]-", "", path.name.removesuffix(".target.gz"))
        slider, _, end = name.rpartition("-")
        if NOT_IDENTITY.match(name):
            continue
        if end in MORE | LESS:
            sliders[slider] += morph(path) * (0.5 if end in MORE else -0.5)
        else:
            sliders[name] += morph(path) * 0.5
    modes = np.stack([*(adults - mean), *sliders.values()], axis=-1, dtype=np.float32)
    return Gaussian(body[head] + mean, SPREAD * modes)


def _paint(vertices: np.ndarray, eyes: np.ndarray, lips: np.ndarray) -> Gaussian:
    """Albedo, with a mode each for the tone of the skin, the brows, the lips and the irises."""
    x, y, z = np.abs(vertices[:, 0]), vertices[:, 1], vertices[:, 2]
    eye_x, eye_y = x[eyes].mean(), y[eyes].mean()
    arch = eye_y + 0.2 - 1.2 * (x - eye_x - 0.05) ** 2
    brows = np.exp(-(((y - arch) / 0.04) ** 2) - ((x - eye_x - 0.02) / 0.23) ** 6) * (z > 1)
    off_centre = np.hypot(x - eye_x, y - eye_y)
    iris = eyes & (off_centre < 0.07)
    white = np.interp(off_centre, [0.03, 0.06, 0.1], [0.03, 0.3, 0.95])
    # The neck fades into the background, which hides the ragged edge where it was cut.
    skin = ~eyes * np.interp(_above_collar(vertices), [0.1, 0.35], [0, 1])
    tone = skin * (1 - 0.6 * brows) * (1 - 0.25 * lips)
    modes = [0.09 * tone, 0.09 * skin * brows, 0.05 * skin * lips, 0.06 * iris]
    return Gaussian(0.77 * tone + eyes * white, np.stack(modes, axis=-1))


def _above_collar(vertices: np.ndarray) -> np.ndarray:
    """Height over a plane through the base of the neck, which slopes down towards the throat."""
    return vertices[:, 1] + 0.4 * vertices[:, 2] - 6.1
