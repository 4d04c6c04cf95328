"""How a command fails: a plain message, and an exit code for scripts."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from pydantic import ValidationError

Location = Sequence[int | str]


class BadInput(click.ClickException):
    """The user must change something. Any other ClickException exits with 1."""

    exit_code = 2


def printable(text: str) -> str:
    """Text from a file or a service, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def explain(
    error: "ValidationError", name: Callable[[Location], str] = lambda at: ".".join(map(str, at))
) -> str:
    """A line for each fault, led by the name of its field."""
    faults = ((name(e["loc"]), e["msg"].removeprefix("Value error, ")) for e in error.errors())
    return "\n".join(printable(f"{field}: {why}" if field else why) for field, why in faults)


def as_failure(error: Exception) -> click.ClickException | None:
    """What to tell the user, or None for a fault of ours, which keeps its traceback."""
    from pydantic import ValidationError

    from wellstat.schema import InputError

    if isinstance(error, click.ClickException):
        return error
    if isinstance(error, ValidationError):
        return BadInput(explain(error))
    if isinstance(error, InputError):
        return BadInput(printable(str(error)))
    if isinstance(error, OSError) and error.filename:
        return BadInput(printable(f"{error.filename}: {error.strerror}."))
    if isinstance(error, OSError) and not isinstance(error, BrokenPipeError):  # click's to handle
        return click.ClickException(printable(str(error)))
    return None
