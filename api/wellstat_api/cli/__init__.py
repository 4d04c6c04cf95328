"""The `wellstat` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

from wellstat import __version__
from wellstat_api.cli.errors import as_failure

# The summaries stand here so that `wellstat --help` imports none of the modules.
COMMANDS = {
    "fit": ("fit", "From a picture or an export to leaks, concentrations and samples."),
    "richness": ("richness", "Estimate how many kinds a pool holds."),
    "simulate": ("simulate", "Write a synthetic chip."),
    "plan": ("plan", "Work out the wells and loading that a chip needs to pass."),
    "serve": ("service", "Run the whole service: API, workers and a private Redis."),
    "api": ("service", "Run only the API, against an existing Redis."),
    "worker": ("service", "Run only a worker, against an existing Redis."),
    "backup": ("service", "Write every job of a service to a file."),
    "restore": ("service", "Add the jobs of a backup to a service."),
}


def _tune_for_a_short_life() -> None:
    """Imports are most of a short run. Spare them garbage collection and idle BLAS threads."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _ = COMMANDS[cmd_name]
        if module != "service":
            _tune_for_a_short_life()
        command: click.Command = getattr(import_module(f"{__name__}.{module}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ValueError, OSError) as error:
            if failure := as_failure(error):
                raise failure from error
            raise


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def main() -> None:
    """Statistics for microwell plates and digital PCR chips."""
