"""What every command shares: options, progress, and a user's mistake as one sentence."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from difflib import get_close_matches
from functools import partial
from typing import Any, TypeVar

import tyro
from rich import progress as columns
from rich.console import Console
from tyro import _errors as mistakes

Options = TypeVar("Options")

STYLE = (tyro.conf.PositionalMetavarFromFieldName, tyro.conf.DisallowNone)

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class UserError(ValueError):
    """A mistake that the user can mend. The message is one sentence: the cause, then the mend."""


def run(options: type[Options], main: Callable[[Options], None]) -> None:
    """Read the dataclass `options` from the command line and give it to `main`."""
    module = sys.modules["__main__"].__spec__
    name = f"python -m {module.name}" if module else None
    try:
        with mistakes.on_parse_error(partial(_refuse, options)):
            given = tyro.cli(options, prog=name, config=STYLE)
        main(given)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {_not_installed(error, '.')}")
    except KeyboardInterrupt:
        stderr.print("Interrupted.")
        sys.exit(130)


def _refuse(options: Any, mistake: mistakes.ParseErrorEvent) -> None:
    """Say in one sentence what tyro would say in a panel."""
    match mistake:
        case mistakes.UnrecognizedArgs(tokens=[typed, *_]):
            flags = [f"--{field.name.replace('_', '-')}" for field in fields(options)]
            near = get_close_matches(typed.split("=")[0], flags, 1)
            mend = f"did you mean {near[0]}?" if near else "see --help."
            raise UserError(f"{typed} is not an option here; {mend}")
        case mistakes.MissingArgs(missing_arguments=[first, *_]):
            argument = first.arg
        case object(argument=argument) if argument:  # a value that is absent or will not do
            pass
        case _:
            return
    wanted = argument.lowered.metavar
    require(not argument.is_positional(), f"{wanted} is missing; see --help.")
    raise UserError(f"{argument.display_name()} takes {wanted}; see --help.")


def require(condition: object, message: str) -> None:
    """Raise `UserError` unless `condition` holds."""
    if not condition:
        raise UserError(message)


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Around the imports of an optional feature: a missing package names its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(_not_installed(error, f"'.[{name}]'")) from error


def _not_installed(error: ModuleNotFoundError, target: str) -> str:
    return f"{error.name} is not installed; run `pip install {target}` in the gatelens folder."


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
