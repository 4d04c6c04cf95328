import io
import re
import struct
import subprocess
import sys
import zlib
from functools import partial

import imagecodecs
import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from PIL import Image

from tests.core.geometry.imaging.scenes import HEX, ONE_CORE, grid, score, shot
from wellstat.calling.plate import call_plate
from wellstat.files.pages import read_header
from wellstat.files.picture_names import grouped
from wellstat.files.pictures import count_panels, is_picture, read_pictures
from wellstat.files.read import read_array, read_file
from wellstat.files.schema import ReadOptions
from wellstat.files.unpack import File
from wellstat.schema import InputError, TooLargeError

FAM, VIC, CY5 = (shot(grid(HEX, 30), seed=seed) for seed in range(3))
STACK = np.array([FAM.frame, VIC.frame, CY5.frame])
BYTES, OTHER = (STACK[:2] // 11).astype(np.uint8)
DARK = np.zeros_like(BYTES)


def tiff(pixels, **options):
    tifffile.imwrite(out := io.BytesIO(), pixels, **options)
    return out.getvalue()


def saved(picture, kind="PNG", **options):
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    picture.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def pages(*frames):
    with tifffile.TiffWriter(out := io.BytesIO()) as writer:
        for frame in frames:
            writer.write(frame)
    return out.getvalue()


def read(files, **options):
    files = files if isinstance(files, dict) else {"chip": files}
    readouts = read_pictures(files, ReadOptions(**options), [], ONE_CORE)
    unread = {name: File(len(one), partial(io.BytesIO, one)) for name, one in files.items()}
    assert len(readouts) == count_panels(unread, ReadOptions(**options))
    return call_plate(readouts)


def assert_shows(chip, **truths):
    assert chip.channels == tuple(truths)
    for index, truth in enumerate(truths.values()):
        assert score(chip, truth, index) == (pytest.approx(1, abs=0.004), 0, 0)


def in_table(name):
    return colormaps[name]((FAM.frame - FAM.frame.min()) / np.ptp(FAM.frame), bytes=True)[..., :3]


GREEN = np.dstack([DARK, BYTES, DARK])
SAVED = {
    "16-bit PNG": lambda: saved(FAM.frame),
    "8-bit PNG": lambda: saved(BYTES),
    "grey with opacity": lambda: saved(Image.fromarray(BYTES).convert("LA")),
    "grey as RGBA": lambda: saved(Image.fromarray(BYTES).convert("RGBA")),
    "16-bit colour PNG": lambda: imagecodecs.png_encode(np.dstack([DARK, FAM.frame // 12, DARK])),
    "palette PNG": lambda: saved(Image.fromarray(GREEN).quantize(64)),
    "JPEG": lambda: saved(BYTES, "JPEG", quality=40),
    "progressive green JPEG": lambda: saved(GREEN, "JPEG", progressive=True),
    "CMYK JPEG": lambda: saved(Image.fromarray(GREEN).convert("CMYK"), "JPEG"),
    "poor green JPEG": lambda: saved(GREEN, "JPEG", quality=30),
    "yellow": lambda: saved(np.dstack([BYTES, BYTES, DARK])),
    "black to red to white": lambda: saved(
        (2.5 * BYTES[..., None] - [0, 200, 350]).clip(0, 255).astype(np.uint8)
    ),
    "dim and purple": lambda: saved(BYTES[..., None] // 10 + np.array([35, 20, 45], np.uint8)),
    "viridis": lambda: saved(in_table("viridis")),
    "inferno": lambda: saved(in_table("inferno")),
    "jet in a JPEG": lambda: saved(in_table("jet"), "JPEG", quality=85),
    "turbo on paper": lambda: saved(
        np.pad(in_table("turbo"), ((0, 200), (0, 200), (0, 0)), constant_values=255)
    ),
    "tiled LZW TIFF": lambda: tiff(FAM.frame, compression="lzw", tile=(64, 64)),
    "big-endian BigTIFF": lambda: tiff(FAM.frame, bigtiff=True, byteorder=">"),
    "float TIFF with NaN": lambda: tiff(np.pad(FAM.frame / 1e4, (0, 5), constant_values=np.nan)),
    "signed TIFF": lambda: tiff(FAM.frame.astype(np.int16) - 1000),
    "JPEG in TIFF": lambda: tiff(GREEN, compression="jpeg"),
    "planar RGB TIFF": lambda: tiff(
        np.moveaxis(GREEN, 2, 0), photometric="rgb", planarconfig="separate", metadata=None
    ),
    "palette TIFF": lambda: saved(Image.fromarray(GREEN).quantize(64), "TIFF"),
    "CMYK TIFF": lambda: saved(Image.fromarray(GREEN).convert("CMYK"), "TIFF"),
    "TIFF with a thumbnail": lambda: pages(FAM.frame[::4, ::4], FAM.frame),
}


@pytest.mark.parametrize("kind", SAVED)
def test_one_dye_is_one_channel_however_it_is_saved(kind):
    content = SAVED[kind]()
    assert is_picture(content)
    assert_shows(read(content, channels="FAM")["chip"], FAM=FAM)


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_two_dyes_in_colour_are_two_channels(kind):
    content = saved(np.dstack([OTHER, BYTES, DARK]), kind, quality=95)
    assert_shows(read(content)["chip"], red=VIC, green=FAM)
    assert_shows(read(content, channels="green")["chip"], green=FAM)
    assert_shows(read(content, channels="VIC,FAM")["chip"], VIC=VIC, FAM=FAM)


@pytest.mark.parametrize(("negative", "gain"), [(0.3, 0.25), (0.6, 0.5), (0.75, 1)])
def test_a_faint_second_dye_is_not_added_to_the_first(negative, gain):
    red, green = (
        shot(grid(HEX, 30), seed=seed, negative=negative, variation=0.02, vignette=0.2)
        for seed in range(2)
    )
    planes = np.dstack([gain * red.frame / 11, green.frame / 11, DARK]).astype(np.uint8)
    assert_shows(read(saved(planes))["chip"], red=red, green=green)


def test_an_unknown_rainbow_is_refused():
    with pytest.raises(InputError, match="false colour"):
        read(saved(in_table("coolwarm")))


def test_the_thresholds_that_a_refusal_offers_settle_it():
    full = shot(grid(), 0.98, negative=0)
    with pytest.raises(InputError) as refusal:
        read(tiff(full.frame))
    low, high = re.findall(r"([\d.]+) for the", str(refusal.value))
    for threshold, positives in ((low, full.calls.sum()), (high, 0)):
        options = ReadOptions(thresholds=f"ch1={threshold}")
        chip = read_file(tiff(full.frame), "x.tif", options, ONE_CORE).panels["chip"]
        assert (chip.calls == 1).sum() == positives


@pytest.mark.parametrize(("negative", "positive", "unfilled"), [(0, 0.98, 0), (0.3, 0, 0.02)])
def test_another_chip_of_the_plate_settles_dark_wells(negative, positive, unfilled):
    unclear, other = (
        shot(grid(), positive, unfilled, negative=negative),
        shot(grid(), negative=negative),
    )
    plate = read({"A1.tif": tiff(unclear.frame), "A2.tif": tiff(other.frame)})
    assert (plate["A01"].calls == 1).sum() == (unclear.calls == 1).sum()


def test_magenta_beside_green_is_one_dye():
    assert len(read(saved(np.dstack([OTHER, BYTES, OTHER])))["chip"].channels) == 2


@pytest.mark.parametrize("planes", [{"photometric": "minisblack"}, {"photometric": "rgb"}])
def test_pages_are_channels_which_can_be_named_or_picked(planes):
    content = tiff(STACK, planarconfig="separate" if "rgb" in planes.values() else None, **planes)
    assert_shows(read(content)["chip"], ch1=FAM, ch2=VIC, ch3=CY5)
    assert_shows(read(content, channels="FAM,VIC,Cy5")["chip"], FAM=FAM, VIC=VIC, Cy5=CY5)
    assert_shows(read(content, channels="ch3,ch1")["chip"], ch3=CY5, ch1=FAM)
    with pytest.raises(InputError, match="'ch1', 'ch2', 'ch3'"):
        read(content, channels="FAM,VIC")


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "CYX", "Labels": ["FAM", "Brightfield", "Cy5"]}},
        {"ome": True, "metadata": {"axes": "CYX", "Channel": {"Name": ["FAM", "BF", "Cy5"]}}},
    ],
)
def test_pages_keep_their_names_and_brightfield_is_left_out(options):
    content = tiff(STACK, photometric="minisblack", **options)
    assert_shows(read(content)["chip"], FAM=FAM, Cy5=CY5)
    assert_shows(read(content, channels="cy5,fam")["chip"], Cy5=CY5, FAM=FAM)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_time_series_is_refused(kind):
    with pytest.raises(InputError, match="series of times"):
        read_header(tiff(STACK[:2], metadata={"axes": "TYX"}, **{kind: True}))


@pytest.mark.parametrize(
    ("names", "panels"),
    [
        (["x_FAM.tif", "x_VIC.tif"], ["chip"]),
        (["run/FAM/a.png", "run/VIC/a.png"], ["chip"]),
        (["C1-scan.tif", "C2-scan.tif"], ["chip"]),
        (["scan Channel 1.ome.tif", "scan Channel 2.ome.tif"], ["chip"]),
        (["p_A1_FAM.tif", "p_A1_HEX.tif", "p_B12_fam.tif", "p_B12_hex.tif"], ["A01", "B12"]),
        (["hex chip 1.jpg", "hex chip 2.jpg"], ["hex_chip_1", "hex_chip_2"]),
        (["blank.png", "sample.png"], ["blank", "sample"]),
    ],
)
def test_names_tell_chips_from_channels(names, panels):
    assert list(grouped(names, [])) == panels


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["a_FAM.png", "a_VIC.png", "overview.png"], "'overview.png' give no channel"),
        (["a_FAM.png", "a_VIC.png", "b_FAM.png"], "needs the same channels"),
        (["a.png", "a.jpg"], "same chip and channel"),
        (["scan_c1.tif", "scan_c2.tif"], "wells of a plate or channels"),
    ],
)
def test_unclear_names_are_refused_with_the_cause(names, cause):
    with pytest.raises(InputError, match=cause):
        read(dict.fromkeys(names, saved(BYTES)))


def test_a_plate_with_a_file_for_each_channel():
    frames = {"A1_FAM": GREEN, "A1_mine": VIC.frame, "A2_FAM": CY5.frame, "A2_mine": FAM.frame}
    files = {f"{name}.png": saved(frame) for name, frame in frames.items()}
    plate = read(files, channels="FAM,mine")
    assert_shows(plate["A01"], FAM=FAM, mine=VIC)
    assert_shows(plate["A02"], FAM=CY5, mine=FAM)
    assert list(read(files, channels="FAM,mine", panel="a02")) == ["A02"]


def test_an_error_names_its_panel():
    with pytest.raises(InputError, match="In 'empty': No array"):
        read({"full.png": saved(BYTES), "empty.png": saved(DARK)})


def test_channels_of_different_sizes_are_refused():
    with pytest.raises(InputError, match="differ in size"):
        read({"FAM.png": saved(BYTES), "VIC.png": saved(OTHER[9:])})
    with pytest.raises(InputError, match="differ in size"):
        read(pages(BYTES, OTHER[9:]))


def claiming(width, height):
    content = saved(BYTES)
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def test_the_limit_is_checked_from_the_header():
    read_header(claiming(20_000, 25_000))
    with pytest.raises(TooLargeError, match="500 megapixels"):
        read_header(claiming(20_001, 25_000))


@pytest.mark.parametrize("kind", ["8-bit PNG", "JPEG", "tiled LZW TIFF", "signed TIFF"])
def test_damage_gives_a_clear_error_or_a_chip(kind):
    content, rng = SAVED[kind](), np.random.default_rng(0)
    for length in (8, 40, len(content) // 2):
        with pytest.raises(InputError, match="cut short"):
            read(content[:length])
    for at in rng.integers(8, 300, 25):
        try:
            chip = read(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])["chip"]
        except InputError:
            continue
        assert chip.valid_wells().any()


@pytest.mark.slow
def test_recognising_a_picture_loads_no_imaging_library():
    code = "import sys, wellstat.files.pictures; print({'cv2', 'tifffile', 'PIL'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("pixels", "truths"),
    [
        (FAM.frame.astype(float), {"FAM": FAM}),
        (np.dstack([BYTES] * 3), {"FAM": FAM}),
        (STACK, {"FAM": FAM, "VIC": VIC, "Cy5": CY5}),
        (np.dstack(STACK[:2]), {"FAM": FAM, "VIC": VIC}),
    ],
    ids=["grey", "colour", "channels first", "channels last"],
)
def test_an_array_of_pixels_is_read_as_a_picture(pixels, truths):
    assert_shows(read_array(pixels, ReadOptions(channels=list(truths))).panels["chip"], **truths)
