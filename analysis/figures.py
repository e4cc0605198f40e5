"""The paper's Figure 2, still and animated."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from analysis.outputs import MARK, replacing
from analysis.study import Study
from analysis.sweeps import Row, columns, row_pictures

ANIMATION_STEPS = 24
LABEL_WIDTH = 16  # characters; a longer line runs into the next row's
INCHES = 1.6  # of a picture's width


def figure2(study: Study, rows: list[Row]) -> Figure:
    """One row per unit: the same frame, decoded as that unit alone goes through its range."""
    (height, width), steps = study.model.size, columns(study, rows)
    size = INCHES * steps + 0.5, INCHES * len(rows) * height / width
    figure = Figure(size, dpi=120, layout="compressed")
    for row, axes in zip(rows, figure.subplots(len(rows), steps, squeeze=False), strict=True):
        for picture, ax in zip(row_pictures(study, row, steps), axes, strict=True):
            ax.imshow(picture)
            ax.set(xticks=[], yticks=[], frame_on=False)
        axes[0].set_ylabel(_label(row), parse_math=False)
    return figure


def animate(study: Study, rows: list[Row], path: Path, option: str = "path") -> None:
    """Write a GIF with a panel per unit, each swept there and back."""
    films = [row_pictures(study, row, ANIMATION_STEPS) for row in rows]
    height, width = study.model.size
    size = 1.4 * INCHES * len(rows), 1.4 * INCHES * height / width + 0.45
    figure = Figure(size, dpi=100, layout="compressed")
    canvas, panels, stills = FigureCanvasAgg(figure), [], []
    for row, film, ax in zip(rows, films, np.ravel(figure.subplots(1, len(rows))), strict=True):
        panels.append(ax.imshow(film[0], interpolation="nearest"))
        ax.set_title(_label(row), fontsize=10, parse_math=False)
        ax.set_axis_off()
    for pictures in zip(*films, strict=True):
        for panel, picture in zip(panels, pictures, strict=True):
            panel.set_data(picture)
        canvas.draw()
        figure.set_layout_engine("none")  # or the panels would creep from frame to frame
        stills.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    loop = {"append_images": stills[1:] + stills[-2:0:-1], "duration": 90, "loop": 0}
    with replacing(option, path) as partial:
        stills[0].save(partial, "gif", save_all=True, comment=MARK, **loop)


def save(figure: Figure, path: Path, option: str = "path") -> None:
    """Write a figure in the format that the file's name asks for. `option` set that name."""
    with replacing(option, path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), metadata={"Creator": MARK})


def _label(row: Row) -> str:
    names = filter(None, [row.factor, row.name])
    return "\n".join(
        textwrap.fill(name, LABEL_WIDTH, max_lines=2, placeholder="…") for name in names
    )
