from typing import Annotated, Literal

import click
import pytest
from click.testing import CliRunner
from pydantic import BeforeValidator, Field

from wellstat.schema import Model
from wellstat_api.cli.options import model_options


class Inner(Model):
    draws: int = Field(5, ge=1)


class Everything(Model):
    max_rate: float = Field(0.5, lt=1, description="The limit.")
    method: Literal["one", "two"] | None = None
    truth: bool = False
    names: list[str] = Field(default_factory=list)
    split: Annotated[list[str], BeforeValidator(lambda text: text.split(";"))] = Field([])
    shares: dict[str, float] = Field(default_factory=dict)
    inner: Inner | None = None
    secret: str = ""


@click.command()
@model_options(Everything, "given", skip=["secret"])
def command(given):
    click.echo(given.model_dump(exclude_unset=True))


def run(line):
    return CliRunner().invoke(command, line)


@pytest.mark.parametrize(
    ("line", "given"),
    [
        ("", {}),
        ("--max-rate 0.1 --method TWO --truth", {"max_rate": 0.1, "method": "two", "truth": True}),
        ("--names a --names b", {"names": ["a", "b"]}),
        ("--split a;b --split c", {"split": ["a", "b", "c"]}),
        ("--shares a=b=0.5 --shares c=1", {"shares": {"a=b": 0.5, "c": 1.0}}),
        ("--shares a=0.5,b,c=1", {"shares": {"a": 0.5, "b,c": 1.0}}),
        ("--inner-draws 7", {"inner": {"draws": 7}}),
    ],
)
def test_only_what_was_given_reaches_the_model(line, given):
    assert run(line).stdout == f"{given}\n"


@pytest.mark.parametrize(
    "line",
    [
        "--max-rate 2",
        "--max-rate nan",
        "--inner-draws 0",
        "--shares a=x",
        "--shares a",
        "--shares a=1 --shares a=2",
        "--secret s",
    ],
)
def test_a_bad_value_names_its_option(line):
    outcome = run(line)
    assert outcome.exit_code == 2
    assert line.split()[0] in outcome.stderr


def test_help_comes_from_the_model():
    assert "The limit. [default: 0.5]" in run("--help").stdout
