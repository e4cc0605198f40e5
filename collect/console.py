"""What commands print on standard error: progress, notices and the next command."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as columns
from rich.console import Console

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(what: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Show progress and time left on standard error. Yields `advance(count)`."""
    bar = columns.Progress(
        columns.TextColumn("{task.description}", markup=False),
        columns.BarColumn(),
        columns.MofNCompleteColumn(),
        columns.TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        refresh_per_second=2,
        redirect_stdout=False,
    )
    bar.add_task(what, total=total, completed=done)
    (task,) = bar.tasks

    def advance(count: int) -> None:
        tenth = 10 * task.completed // total
        bar.advance(task.id, count)
        # A log file cannot redraw a bar, so it gets a line for each tenth of the work.
        if not stderr.is_terminal and tenth < 10 * task.completed // total < 10:
            left = task.time_remaining
            line = f"{what} {task.completed:.0f}/{total}"
            stderr.print(line if left is None else f"{line}, {left:.0f} s left")

    with bar:
        yield advance


def next_command(module: str, *arguments: object) -> None:
    """End a command by showing the one that comes next."""
    stderr.print("Next: " + shlex.join(["python", "-m", module, *map(str, arguments)]))
