"""Jupyter notebooks about a run."""

from pathlib import Path

from collect.errors import UserError


def demo_run() -> Path:
    """The run that `make demo` wrote, from anywhere in the checkout."""
    for folder in Path.cwd(), *Path.cwd().parents, Path(__file__).parents[2]:
        if (run := folder / "demo" / "run").is_dir():
            return run
    raise UserError("there is no demo/run; run `make demo`, or set RUN in the first cell.")
