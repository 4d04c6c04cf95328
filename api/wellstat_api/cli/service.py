"""The commands that run and look after a service. Each imports only what its role needs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import click

from wellstat_api.cli.options import Command, model_options
from wellstat_worker.logs import configure_logging
from wellstat_worker.settings import Settings

MORE = "Every other setting comes from a WELLSTAT_* variable; see docs/operations.md."
QUIET = {"log_level": "warning"}
WHICH_JOBS = """The jobs are those in --data-dir, else those at WELLSTAT_REDIS_URL if that is set,
else those in the usual data folder. The service may be running or stopped."""

_data_dir = click.option(
    "--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The folder of `serve`."
)


def _flags(*names: str) -> Callable[[Command], Command]:
    return model_options(Settings, "settings", skip=Settings.model_fields.keys() - names)


def _prepare(settings: Settings) -> None:
    # Read when NumPy is first imported. Jobs share the cores out themselves.
    for library in ("OPENBLAS_NUM", "MKL_NUM", "OMP_NUM", "VECLIB_MAXIMUM"):
        os.environ[f"{library}_THREADS"] = "1"
    configure_logging(settings)


@click.command(epilog=MORE)
@_flags("host", "port", "data_dir", "cores")
def serve(settings: Settings) -> None:
    """Run the whole service: API, workers and a private Redis."""
    _prepare(settings)
    from wellstat_api.access import check_binding
    from wellstat_api.supervisor import supervise

    check_binding(settings)
    supervise(settings)


@click.command(epilog=MORE)
@_flags("host", "port")
def api(settings: Settings) -> None:
    """Run only the API, against the Redis at WELLSTAT_REDIS_URL."""
    _prepare(settings)
    from wellstat_api.server import run_api

    run_api(settings)


@click.command(epilog=MORE)
@_flags("cores")
@click.option("--check", is_flag=True, help="Only exit with 0 if this machine's worker is up.")
def worker(settings: Settings, check: bool) -> None:
    """Run only a worker, against the Redis at WELLSTAT_REDIS_URL."""
    _prepare(settings)
    if check:
        from wellstat_worker.check_in import worker_is_up

        if not worker_is_up(settings):
            raise click.ClickException("No worker on this machine has checked in with Redis.")
    else:
        from wellstat_worker.worker import run_worker

        run_worker(settings)


@click.command(epilog=WHICH_JOBS)
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@_data_dir
@_flags()
def backup(settings: Settings, file: Path, data_dir: Path | None) -> None:
    """Write every job of a service to FILE, or with - to standard output."""
    _prepare(settings.model_copy(update=QUIET))
    from wellstat_api.backup import back_up

    click.echo(back_up(file, data_dir, settings), err=True)


@click.command(epilog=WHICH_JOBS)
@click.argument("file", type=click.File("rb"))
@_data_dir
@_flags()
def restore(settings: Settings, file: BinaryIO, data_dir: Path | None) -> None:
    """Add the jobs of a backup to a service. Jobs that it has already stay as they are."""
    _prepare(settings.model_copy(update=QUIET))
    from wellstat_api.backup import restore_from

    click.echo(restore_from(file, data_dir, settings), err=True)
