"""`wellstat richness`: the number of kinds in a pool and plans for more draws, with no server."""

from pathlib import Path

import click

from wellstat.richness.schema import BatchResult, TableOptions
from wellstat.richness.summary import FileResult, Questions
from wellstat.richness.text import describe_sample
from wellstat.schema import Source, printable
from wellstat_api.cli.errors import BadInput
from wellstat_api.cli.options import model_options

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
PLOT_PATH = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, allow_dash=True), required=False)
@model_options(Questions, "asked", skip=("counts", "frequency_counts"))
@model_options(TableOptions, "table")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as the service gives it.")
@click.option("--plot", type=PLOT_PATH, help="Save a plot of the posterior (.png, .svg, .pdf).")
@click.option("--plot-saturation", type=PLOT_PATH, help="Save a plot of the saturation curve.")
def richness(
    file: str | None,
    asked: Questions,
    table: TableOptions,
    as_json: bool,
    plot: Path | None,
    plot_saturation: Path | None,
) -> None:
    """Estimate how many kinds a pool holds, and plan further draws.

    Give --draws and --distinct, or a FILE: a label for each well, a count for each kind with a
    column for each sample, or a histogram of counts. A plan can also start from --kinds alone.
    """
    has_sample = bool(file or asked.draws or asked.distinct)
    is_whole = bool(asked.draws) == bool(asked.distinct) == (file is None)
    if not is_whole and (has_sample or not asked.kinds or plot):
        raise BadInput("Give either --draws and --distinct, or a file of labels or counts.")
    if any(path and path.suffix.lower() not in PLOT_SUFFIXES for path in (plot, plot_saturation)):
        raise BadInput(f"A plot takes a path that ends in one of {', '.join(PLOT_SUFFIXES)}.")
    if plot_saturation:
        asked = asked.model_copy(update={"saturation": True})

    if file:
        samples, source = _read(file, asked, table)
        if len(samples) > 1:
            if plot or plot_saturation:
                raise BadInput("A plot shows one sample. Choose it with --column.")
            _print_samples(samples, source, as_json)
            return
        (asked,) = samples.values()

    result = asked.estimate() if has_sample else None
    plan = asked.plan() if asked.has_target or asked.saturation or asked.kinds else None
    if as_json and (answer := plan or result):
        click.echo(answer.model_dump_json(indent=2))
    else:
        click.echo(describe_sample(result, plan) if result else plan)
    if plot and result:
        result.plot().savefig(plot)
    if plot_saturation and plan:
        plan.plot().savefig(plot_saturation)


def _read(file: str, asked: Questions, how: TableOptions) -> tuple[dict[str, Questions], Source]:
    from wellstat.files.richness import read_samples  # polars is slow to load
    from wellstat.files.unpack import MAX_BYTES

    with click.open_file(file, "rb") as stream:
        content = stream.read(MAX_BYTES + 1)  # enough to be refused
    tables, source = read_samples(content, Path(file).name, how)
    click.echo(printable(" ".join(source.notes)), err=True)
    fields = asked.model_dump()
    return {n: Questions(**fields | {"frequency_counts": t}) for n, t in tables.items()}, source


def _print_samples(samples: dict[str, Questions], source: Source, as_json: bool) -> None:
    summaries = {name: asked.summary() for name, asked in samples.items()}
    if as_json:
        click.echo(FileResult(source=source, samples=summaries).model_dump_json(indent=2))
    elif any(s.plan or s.richness.at_least for s in summaries.values()):
        pages = (
            f"{printable(n)}: {describe_sample(s.richness, s.plan)}" for n, s in summaries.items()
        )
        click.echo("\n\n".join(pages))
    else:
        click.echo(BatchResult(samples={n: s.richness for n, s in summaries.items()}))
