"""`wellstat fit`: fit files, here or through a service."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from wellstat.contamination.options import FitOptions
from wellstat.files.schema import ReadOptions
from wellstat.files.unpack import MAX_BYTES
from wellstat.work import Work
from wellstat_api.cli.errors import BadInput, as_failure, printable
from wellstat_api.cli.local import FileToFit, Fitted, fit_here
from wellstat_api.cli.options import as_mapping, model_options
from wellstat_api.cli.outputs import Outputs
from wellstat_api.cli.progress import showing_progress
from wellstat_api.cli.text import as_text

EXIT_CODES = {"pass": 0, "fail": 3, "unreliable": 4, "inconclusive": 5}


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@model_options(ReadOptions, "reading")
@model_options(FitOptions, "options")
@click.option("--metadata", multiple=True, metavar="NAME=VALUE", help="A line for the report.")
@click.option("--json", "as_json", is_flag=True, help="Print each result as a line of JSON.")
@click.option("--report", metavar="PATH", help="Write the HTML report.")
@click.option("--map", "map_", metavar="PATH", help="Write the map, a PNG.")
@click.option("--csv", metavar="PATH", help="Write a line for each file, panel and channel.")
@click.option("--check", is_flag=True, help="Let the verdict decide the exit code.")
@click.option("--url", metavar="URL", help="Fit through a service, with WELLSTAT_API_KEY if set.")
def fit(
    files: tuple[str, ...],
    reading: ReadOptions,
    options: FitOptions,
    metadata: tuple[str, ...],
    as_json: bool,
    report: str | None,
    map_: str | None,
    csv: str | None,
    check: bool,
    url: str | None,
) -> None:
    """Measure how much each chip or plate leaks, and correct its concentrations.

    A FILE of - is standard input. In a PATH, {name} stands for the FILE without its extension.

    \b
    Exit codes; with several files, the lowest one other than 0:
      0  every file was fitted
      1  the service or the disk failed
      2  a file or an option cannot be used
      3, 4, 5  with --check: the verdict is fail, unreliable, inconclusive
    """
    labels = as_mapping("--metadata", metadata, str.partition)
    outputs = Outputs(files, {"report.html": report, "map.png": map_, "result.csv": csv})
    run: Callable[[FileToFit, Work], Fitted] = fit_here
    if url:
        from wellstat_api.cli.remote import fit_through

        run = partial(fit_through, url)

    # Results name their files, so files of one name keep their folders.
    names = [Path(file).name for file in files]
    shown = map(click.format_filename, names if len(set(names)) == len(files) else files)
    codes = set()
    for file, name in zip(files, shown, strict=True):
        try:
            with click.open_file(file, "rb") as opened:
                content = opened.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise BadInput(f"The file is over {MAX_BYTES // 2**20} MiB. Split it.")
            with showing_progress(name) as work:
                fitted = run(FileToFit(content, name, reading, options, labels), work)
            result = fitted.result
            click.echo(result.model_dump_json() if as_json else as_text(result))
            outputs.write(file, fitted)
            codes.add(EXIT_CODES[result.verdict] if check else 0)
        except Exception as error:
            failure = as_failure(error)
            if failure is None:
                raise
            message = failure.message.removeprefix(f"{file}: ")
            click.echo(f"Error: {printable(file)}: {message}", err=True)
            codes.add(failure.exit_code)
    outputs.finish()
    raise SystemExit(min(codes - {0}, default=0))
