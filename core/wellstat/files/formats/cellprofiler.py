"""CellProfiler's table of objects. Each picture is a panel, and its mean intensities are read."""

from wellstat.files.header import Table
from wellstat.files.schema import ReadOptions

NAME = "cellprofiler"


def matches(keys: list[str]) -> bool:
    return "objectnumber" in keys and any("meanintensity" in key for key in keys)


def describe(table: Table, options: ReadOptions, notes: list[str]) -> None:
    centre = "locationcenter" if table.named("locationcenterx") else "areashapecenter"
    table.give_roles(x=f"{centre}x", y=f"{centre}y")
    table.channel_columns = [name for name in table.free if "Intensity_MeanIntensity_" in name]
    for name in table.named("imagenumber"):
        pictures = table.free[name].cells.n_unique()
        wells = [table.free[well].cells.n_unique() for well in table.named("metadatawell")]
        if wells == [pictures] or pictures > 1:
            table.give_roles(panel="metadatawell" if wells == [pictures] else "imagenumber")
