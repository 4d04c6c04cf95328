"""Time reading a synthetic CSV of a million wells, as a ratio to a bare `polars.read_csv`.

Then the same for a synthetic zip of 96 wells of droplets, against unzipping and `read_csv`. Times
are CPU times. Reading intensities includes finding their clusters, so that share is given too.
"""

import io
import time
import zipfile
from collections.abc import Callable

import numpy as np
import polars as pl

from wellstat.files.read import chips_of, read_file
from wellstat.files.schema import ReadOptions
from wellstat.readout import Readout

CHANNELS = ("FAM", "VIC", "Cy5")
REPEATS = 9


def tables(side: int = 1000) -> dict[str, tuple[pl.DataFrame, str | None]]:
    """Each form of the table, and its thresholds."""
    rng = np.random.default_rng(0)
    rows, columns = np.indices((side, side)).reshape(2, -1)
    calls = {name: (rng.random(side**2) < 0.2).astype(int) for name in CHANNELS}
    valid = (rng.random(side**2) > 0.05).astype(int)
    plain = pl.DataFrame({"row": rows, "column": columns, "valid": valid, **calls})
    channels = pl.col(CHANNELS)
    words = channels.replace_strict({0: "negative", 1: "positive"})
    intensities = (channels * 900 + rng.random(side**2) * 200).round(2)
    return {
        "0 and 1": (plain, None),
        "shuffled": (plain.sample(fraction=1, shuffle=True, seed=0), None),
        "invalid left out": (plain.filter(valid=1).drop("valid"), None),
        "true and false": (plain.with_columns(channels.cast(bool)), None),
        "words": (plain.with_columns(words), None),
        "intensities": (plain.with_columns(intensities), "FAM=500,VIC=500,Cy5=500"),
        "100 panels": (plain.with_columns(panel=rows // 10, row=rows % 10), None),
        "a channel column": (
            plain.unpivot(CHANNELS, index=["row", "column", "valid"]).rename(
                {"variable": "channel", "value": "call"}
            ),
            None,
        ),
    }


def droplet_run(wells: int = 96, droplets: int = 17_000) -> bytes:
    """Amplitude files as QuantaSoft writes them."""
    rng, content = np.random.default_rng(0), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for well in range(wells):
            on = rng.random((2, droplets)) < 0.2
            first, second = (1000 + 6000 * on + rng.normal(0, 150, on.shape)).astype(np.float32)
            clusters = np.array([1, 2, 4, 3])[on[0] + 2 * on[1]]
            table = {"Ch1 Amplitude": first, "Ch2 Amplitude": second, "Cluster": clusters}
            name = f"run_{'ABCDEFGH'[well // 12]}{well % 12 + 1:02}_Amplitude.csv"
            archive.writestr(name, pl.DataFrame(table).write_csv())
    return content.getvalue()


def unzip_and_read(content: bytes) -> list[pl.DataFrame]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return [pl.read_csv(archive.read(name)) for name in archive.namelist()]


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def compare(name: str, content: bytes, plain: Callable[..., object], options: ReadOptions) -> None:
    measured = {
        panel: Readout(
            chip.lattice,
            chip.channels,
            dict(zip(chip.channels, chip.calls, strict=True)),
            chip.intensities,
        )
        for panel, chip in read_file(content, name, options).panels.items()
        if chip.intensities
    }
    turns = [
        (
            seconds(plain, content),
            seconds(read_file, content, name, options),
            seconds(chips_of, measured, options.thresholds),
        )
        for _ in range(REPEATS)
    ]
    bare, ours, calling = np.min(turns, axis=0)
    share = f", of which {calling / bare:.2f}× is calling" if measured else ""
    print(f"{name:18} {ours / bare:.2f}×{share}  ({ours * 1e3:.0f} ms against {bare * 1e3:.0f} ms)")


def main() -> None:
    for name, (table, thresholds) in tables().items():
        options = ReadOptions(lattice="hex-even-rows", thresholds=thresholds)
        compare(name, table.write_csv().encode(), pl.read_csv, options)
    compare("96 droplet wells", droplet_run(), unzip_and_read, ReadOptions())


if __name__ == "__main__":
    main()
