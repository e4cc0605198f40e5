"""Running a command: its options, and its exit on a user's mistake."""

import sys
from collections.abc import Callable
from dataclasses import fields
from difflib import get_close_matches
from functools import partial
from typing import Any, TypeVar

import tyro
from tyro import _errors as mistakes

from collect.console import stderr
from collect.errors import UserError, not_installed, require

Options = TypeVar("Options")

STYLE = (tyro.conf.PositionalMetavarFromFieldName, tyro.conf.DisallowNone)


def run(options: type[Options], main: Callable[[Options], None]) -> None:
    """Read the dataclass `options` from the command line and give it to `main`."""
    module = sys.modules["__main__"].__spec__
    name = f"python -m {module.name.removesuffix('.__main__')}" if module else None
    try:
        with mistakes.on_parse_error(partial(_refuse, options)):
            given = tyro.cli(options, prog=name, config=STYLE)
        main(given)
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"error: {not_installed(error, '.')}")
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
