"""A user's arrays, from any framework, as NumPy's."""

from typing import Any

import numpy as np

from collect.errors import UserError, require


def to_numpy(array: Any, what: str) -> np.ndarray:
    """From a NumPy or JAX array, a torch tensor on any device, a pandas table or nested lists."""
    if hasattr(array, "detach"):
        array = array.detach().cpu()
        array = array.float() if array.is_floating_point() and array.itemsize < 4 else array
    try:
        values = np.asarray(array)
        if values.dtype.kind not in "biuf":
            nullable = hasattr(array, "to_numpy")
            values = array.to_numpy(float, na_value=np.nan) if nullable else values.astype(float)
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{what} are not one array of numbers ({error}); convert them.") from error
    return values


def to_table(array: Any, what: str) -> np.ndarray:
    """Floats (rows, columns). Further axes are flattened, and a single axis is one column."""
    values = to_numpy(array, what)
    require(values.ndim and len(values), f"{what} have no rows; give one for each frame.")
    return values.reshape(len(values), -1).astype(np.result_type(values, np.float32), copy=False)


def to_codes(array: Any, what: str) -> np.ndarray:
    """`to_table` for codes, in which nothing may be missing."""
    codes = to_table(array, what)
    require(codes.shape[1], f"{what} have no columns; give one for each unit.")
    require(np.isfinite(codes).all(), f"{what} hold NaN or infinity; give finite numbers.")
    return codes
