import subprocess
import sys

import pytest
from click.testing import CliRunner

from wellstat_api.cli import COMMANDS, main

HEAVY = {"celery", "fastapi", "httpx", "jinja2", "matplotlib", "PIL", "redis", "rich"}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "wellstat_api", *map(str, arguments)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_listed_command_loads(name):
    assert name in CliRunner().invoke(main, "--help").stdout
    assert "Options:" in CliRunner().invoke(main, [name, "--help"]).stdout


def test_help_imports_nothing_heavy():
    modules = imported_by("--help")
    assert "click" in modules
    assert not modules & (HEAVY | {"numpy", "pydantic"})


def test_a_plain_fit_imports_nothing_of_the_service_or_the_reports(tmp_path):
    CliRunner().invoke(main, ["simulate", "-o", tmp_path / "chip.json"])
    modules = imported_by("fit", tmp_path / "chip.json")
    assert "numba" in modules
    assert not modules & (HEAVY | {"polars"})
