"""`wellstat fit`: fit files, here or through a service."""

import gc
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from wellstat.assay.options import AssayOptions
from wellstat.files.folders import content_of, within_limit, zipped
from wellstat.files.schema import ReadOptions
from wellstat.reports.text import as_text
from wellstat.schema import printable
from wellstat.work import Work
from wellstat_api.cli.errors import as_failure
from wellstat_api.cli.local import FileToFit, Fitted, fit_here
from wellstat_api.cli.options import as_mapping, model_options
from wellstat_api.cli.outputs import Outputs, output_options
from wellstat_api.cli.progress import showing_progress

EXIT_CODES = {"pass": 0, "fail": 3, "unreliable": 4, "inconclusive": 5, "control failed": 6}
GRAVEST_FIRST = (1, 2, 6, 3, 4, 5, 0)
PLATE = "plate"  # the name of several files that are fitted as one

_COLOURS = {"pass": "blue", "fail": "red", "unreliable": "yellow", "control failed": "red"}


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@model_options(ReadOptions, "reading")
@model_options(AssayOptions, "options", skip=["layout"])
@click.option(
    "--layout", type=Path, metavar="PATH", help="A table or a map of the plate's samples."
)
@click.option("--plate", is_flag=True, help="Fit all the files as the panels of one plate.")
@click.option("--metadata", multiple=True, metavar="NAME=VALUE", help="A line for the report.")
@click.option("--json", "as_json", is_flag=True, help="Print each result as a line of JSON.")
@output_options
@click.option("--check", is_flag=True, help="Let the verdict and the controls set the exit code.")
@click.option("--url", metavar="URL", help="Fit through a service, with WELLSTAT_API_KEY if set.")
def fit(
    files: Sequence[str],
    reading: ReadOptions,
    options: AssayOptions,
    layout: Path | None,
    plate: bool,
    metadata: tuple[str, ...],
    as_json: bool,
    check: bool,
    url: str | None,
    **paths: str | None,
) -> None:
    """Measure how much each chip or plate leaks, and correct its concentrations.

    A FILE is a picture, a table, an instrument's export, or a zip or folder of one run; - is
    standard input. In a PATH, {name} stands for the FILE without its extension.

    \b
    Exit codes; with several files, the first of these that applies:
      1  the service or the disk failed
      2  a file or an option cannot be used
      6  with --check: a control failed
      3, 4, 5  with --check: the verdict is fail, unreliable, inconclusive
      0  every file was fitted
    """
    labels = as_mapping("--metadata", metadata, str.partition)
    if layout:
        from wellstat.files.layout import read_layout

        options = options.model_copy(update={"layout": read_layout(content_of(layout))})
    load: Callable[[str], bytes] = _content
    if plate and len(files) > 1:
        together = zipped([Path(file) for file in files])
        files, load = [PLATE], lambda _: together
    outputs = Outputs(files, paths)
    run: Callable[[FileToFit, Work], Fitted] = fit_here
    if url:
        from wellstat_api.cli.remote import fit_through

        run = partial(fit_through, url)

    # Results name their files, so files of one name keep their folders.
    names = [Path(file).absolute().name for file in files]
    shown = map(click.format_filename, names if len(set(names)) == len(files) else files)
    codes = {0}
    for file, name in zip(files, shown, strict=True):
        try:
            with showing_progress(name) as work:
                fitted = run(FileToFit(load(file), name, reading, options, labels), work)
            result = fitted.run.result
            click.echo(result.model_dump_json() if as_json else as_text(fitted.run, _emphasised))
            outputs.write(file, fitted)
            if check:
                codes.add(
                    EXIT_CODES["control failed" if fitted.run.failed_controls else result.verdict]
                )
        except Exception as error:
            failure = as_failure(error)
            if failure is None:
                raise
            message = failure.message.removeprefix(f"{file}: ")
            click.echo(f"Error: {printable(file)}: {message}", err=True)
            codes.add(failure.exit_code)
        if len(files) > 1:
            gc.collect(0)  # collections are rare in a command, and garbage can hold a whole file
    outputs.finish()
    raise SystemExit(min(codes, key=GRAVEST_FIRST.index))


def _content(file: str) -> bytes:
    return within_limit(sys.stdin.buffer) if file == "-" else content_of(Path(file))


def _emphasised(verdict: str) -> str:
    return click.style(verdict.upper(), _COLOURS.get(verdict), bold=True)
