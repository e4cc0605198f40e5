"""Labels for a clip's frames, from a CSV or from SLEAP's analysis h5."""

from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from collect.errors import require
from collect.video.labels import keys, poses, sheet


def read(
    path: Path, times: np.ndarray, images: Sequence[Path] = (), first_frame: int | None = None
) -> dict[str, np.ndarray]:
    """Each factor's value in each frame of a clip, and NaN where none is given.

    The clip's frames have these `times`, and are these `images` if it is a folder.
    """
    if h5py.is_hdf5(path):
        return poses.sleap_analysis(path, len(times))
    rows = sheet.read_rows(path)
    table = poses.deeplabcut(path, rows) or poses.sleap(sheet.plain_table(path, rows))
    frames = keys.take_frames(table, keys.Frames(times, images, first_frame))
    subjects = keys.take_subjects(table, frames)
    columns = table.numeric_columns()
    require(columns, f"{path} has no column of numbers under a name; add one for each factor.")
    poses.check_count(path, len(subjects) * len(columns), len(times))

    factors = {}
    for subject, chosen in subjects.items():
        for column, values in columns.items():
            name = poses.factor_name(subject, column)
            require(name not in factors, f"{path} has two columns {name!r}; rename one.")
            factors[name] = np.full(len(times), np.nan)
            factors[name][frames[chosen]] = values[chosen]
    return factors
