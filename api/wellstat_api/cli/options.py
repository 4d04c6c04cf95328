"""Command-line options made from a pydantic model, so that each is declared once."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import wraps
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic.fields import FieldInfo

from wellstat.schema import Location, explain
from wellstat_api.cli.errors import BadInput

Command = Callable[..., Any]
FieldPath = tuple[str, ...]


def model_options(
    model: type[BaseModel], keyword: str, skip: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Give a command an option for each field, and pass it the validated model as `keyword`.

    `max_rate` becomes --max-rate, and a nested `abc.draws` becomes --abc-draws. A list is an
    option to repeat, and a mapping one to repeat with NAME=VALUE. A field that the model can
    parse from text is passed as text, with its repeats joined by semicolons.
    """
    fields = {path: field for path, field in _leaves(model) if path[0] not in skip}
    as_text = {(name,) for name in _parsing_text(model)}

    def option_at(location: Location) -> str:
        return next((_flag(path) for path in fields if path == tuple(location[: len(path)])), "")

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> Any:
            given: dict[str, Any] = {}
            for path, field in fields.items():
                value = arguments.pop("_".join(path))
                if value is None or value == ():
                    continue
                parent = given
                for name in path[:-1]:
                    parent = parent.setdefault(name, {})
                if path in as_text and isinstance(value, tuple):
                    value = ";".join(value)
                elif get_origin(_bare(field.annotation)) is dict:
                    value = as_mapping(_flag(path), tuple(_apart(value)))
                parent[path[-1]] = value
            try:
                arguments[keyword] = model(**given)
            except ValidationError as error:
                raise BadInput(explain(error, option_at)) from error
            return command(**arguments)

        for path, field in reversed(fields.items()):
            _option(path, field, path in as_text)(run)
        return run

    return decorate


def _parsing_text(model: type[BaseModel]) -> Iterator[str]:
    """The fields whose validator sees the value as it was given."""
    for validator in model.__pydantic_decorators__.field_validators.values():
        if validator.info.mode == "before":
            yield from validator.info.fields
    for name, field in model.model_fields.items():
        if any(isinstance(item, BeforeValidator) for item in field.metadata):
            yield name


def _bare(annotation: Any) -> Any:
    """A type without its constraints and its `| None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(next(kind for kind in get_args(annotation) if kind is not NoneType))
    return annotation


def _leaves(model: type[BaseModel], path: FieldPath = ()) -> Iterator[tuple[FieldPath, FieldInfo]]:
    for name, field in model.model_fields.items():
        kind = _bare(field.annotation)
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from _leaves(kind, (*path, name))
        else:
            yield (*path, name), field


def _flag(path: FieldPath) -> str:
    return "--" + "-".join(path).replace("_", "-")


def _option(path: FieldPath, field: FieldInfo, as_text: bool) -> Callable[[Command], Command]:
    """Values stay text, and an option that is left out stays None: the model does the rest."""
    flag, kind = _flag(path), _bare(field.annotation)
    settings: dict[str, Any] = {}
    if kind is bool:
        flag += f"/--no-{flag[2:]}" if field.default is not False else ""
        settings = {"is_flag": True, "default": None}
    elif get_origin(kind) is Literal:
        settings = {"type": click.Choice(get_args(kind), case_sensitive=False)}
    elif get_origin(kind) in (dict, list):
        is_pairs = get_origin(kind) is dict and not as_text
        settings = {"multiple": True, "metavar": "NAME=VALUE" if is_pairs else "TEXT"}
    else:
        settings = {"metavar": {int: "INTEGER", float: "NUMBER"}.get(kind, "TEXT")}
    help_text = (field.description or "").replace("`", "")
    if settings.get("multiple") and not as_text:
        help_text += " Repeat for each."
    elif kind is not bool and isinstance(field.default, str | int | float):
        help_text += f" [default: {field.default}]"
    return click.option(flag, "_".join(path), help=help_text.strip(), **settings)


def _apart(values: tuple[str, ...]) -> Iterator[str]:
    """`FAM=0.2,VIC=0.1` is two pairs, as it is for --thresholds."""
    for value in values:
        yield from re.split(r"(?<=\d)\s*[,;]\s*(?=\D[^=]*=)", value)


def as_mapping(
    flag: str, pairs: tuple[str, ...], split: Callable[[str, str], Sequence[str]] = str.rpartition
) -> dict[str, str]:
    """By default a further = belongs to the name, since the value is a number."""
    mapping: dict[str, str] = {}
    for pair in pairs:
        name, sign, value = split(click.format_filename(pair), "=")  # mends bytes outside UTF-8
        if not (name and sign) or name in mapping:
            raise BadInput(f"{flag} takes NAME=VALUE, once for each name; got {pair!r}.")
        mapping[name] = value
    return mapping
