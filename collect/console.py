"""What commands print on standard error: progress, notices and the next command."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import mslex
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
    stderr.print(f"Next: {command_line(module, *arguments)}")


def command_line(module: str, *arguments: object) -> str:
    """A command, quoted to be pasted into this system's shell: cmd.exe on Windows."""
    quote = mslex.quote if sys.platform == "win32" else shlex.quote
    return " ".join(["python", "-m", module, *(quote(str(word)) for word in arguments)])
