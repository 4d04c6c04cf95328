"""Open a PNG, JPEG or TIFF: first its header alone, and then its pixels."""

import io
from typing import Any, NamedTuple
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import JpegImagePlugin, PngImagePlugin

from wellstat.chip import MAX_CHANNELS
from wellstat.files.unpack import blaming_the_file
from wellstat.schema import InputError, TooLargeError

MAX_PIXELS = 500_000_000  # of one page
SMALLEST_SIDE = 24
PNG, JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff"
_DAMAGED = (
    "The picture cannot be read ({}). It may be cut short or damaged: save or send it again, as "
    "PNG, JPEG or TIFF."
)


class Header(NamedTuple):
    pages: list[str | None]  # each one's name, where the file gives it
    shape: tuple[int, int]
    samples: int  # of all pages and colours


def read_header(content: bytes) -> Header:
    with blaming_the_file(_DAMAGED):
        if content.startswith((PNG, JPEG)):
            picture = _opened(content)
            width, height = picture.size
            header = Header([None], (height, width), height * width * len(picture.getbands()))
        else:
            with tifffile.TiffFile(io.BytesIO(content)) as tiff:
                header = _tiff_header(tiff, len(content))
    height, width = header.shape
    if height * width > MAX_PIXELS:
        raise TooLargeError(
            f"The picture is {width:,} × {height:,} pixels, and the limit is "
            f"{MAX_PIXELS // 10**6} megapixels. Crop it or bin it: 8 pixels a well are plenty."
        )
    if min(header.shape) < SMALLEST_SIDE:
        raise InputError(
            f"The picture is {width} × {height} pixels, too few for an array of wells."
        )
    return header


def read_page(content: bytes, page: int) -> list[NDArray[Any]]:
    """One plane if the page is grey, or red, green and blue; of uint8, uint16 or float32."""
    with blaming_the_file(_DAMAGED):
        if content.startswith(PNG):
            pixels = imagecodecs.png_decode(content)  # Pillow would cut 16-bit colour to 8
        elif content.startswith(JPEG):
            picture = _opened(content)  # libjpeg alone would pad a file that is cut short
            pixels = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        else:
            pixels = _tiff_pixels(content, page)
    planes = [pixels] if pixels.ndim == 2 else list(np.moveaxis(pixels, -1, 0))
    planes = planes[:3] if len(planes) >= 3 else planes[:1]  # the next is opacity
    if all(np.array_equal(planes[0], plane) for plane in planes[1:]):
        planes = planes[:1]
    if pixels.dtype in (np.uint8, np.uint16):
        return [np.ascontiguousarray(plane) for plane in planes]
    with np.errstate(over="ignore"):
        return [np.nan_to_num(plane.astype(np.float32), False, 0, 0, 0) for plane in planes]


def _opened(content: bytes) -> Any:
    """Not by `Image.open`, whose own limit on pixels is lower and is set for the whole process."""
    is_png = content.startswith(PNG)
    opener = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
    return opener(io.BytesIO(content))


def _full_pages(tiff: tifffile.TiffFile) -> list[Any]:
    """Less the much smaller ones, which are thumbnails or the levels of a pyramid."""
    pages: list[Any] = [page for _, page in zip(range(20 * MAX_CHANNELS), tiff.pages, strict=False)]
    pages = [page.aspage() for page in pages]
    largest = max(page.imagelength * page.imagewidth for page in pages)
    pages = [page for page in pages if page.imagelength * page.imagewidth > largest / 2]
    if len({(page.imagelength, page.imagewidth) for page in pages}) > 1:
        raise InputError("The TIFF's pages differ in size. Save every channel with the same crop.")
    return pages


def _bands(page: Any) -> int:
    """How many channels a page holds as its samples, as OME-TIFF and NumPy stacks may."""
    if page.is_shaped and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE:
        return int(page.samplesperpixel)  # tifffile labels a stack of three or four as RGB
    opacities = sum(extra != tifffile.EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
    is_grey = page.photometric == tifffile.PHOTOMETRIC.MINISBLACK
    return int(page.samplesperpixel - opacities) if is_grey else 1


def _tiff_header(tiff: tifffile.TiffFile, size: int) -> Header:
    pages = _full_pages(tiff)
    imagej = tiff.imagej_metadata or {}
    pixels = ElementTree.fromstring(tiff.ome_metadata or "<none/>").findall(".//{*}Pixels")
    # ImageJ calls the pages of any plain stack slices, so only beside channels do they mean depth.
    steps = [imagej.get("frames", 1), imagej.get("slices", 1) if "channels" in imagej else 1]
    steps += [len(pixels), *(int(each.get(f"Size{axis}", 1)) for each in pixels for axis in "ZT")]
    count = sum(map(_bands, pages))
    if max(steps) > 1 or count > MAX_CHANNELS:
        raise InputError(
            f"The TIFF is a series of times, depths or places, or has over {MAX_CHANNELS} pages. "
            "Save one picture of each channel, at the end of the run."
        )
    for page in pages:
        if page.dtype is None or page.dtype.kind not in "buif" or page.imagedepth > 1:
            raise InputError("The TIFF's pixels are of an unusual kind. Save it with 8 or 16 bits.")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > size:
            raise InputError("The TIFF is cut short. Save or send it again.")
    names = [c.get("Name") for each in pixels for c in each.findall("{*}Channel")]
    names = names or imagej.get("Labels") or [page.tags.valueof("PageName") for page in pages]
    names = [str(name).split("\n")[0].strip()[:100] if name else None for name in names]
    if len(set(names)) != count or not all(names):
        names = [None] * count
    samples = sum(max(page.size, np.prod(page.chunks, dtype=float)) for page in pages)
    return Header(names, (pages[0].imagelength, pages[0].imagewidth), int(samples))


def _tiff_pixels(content: bytes, index: int) -> NDArray[Any]:
    """With colours last."""
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page, band = [(p, band) for p in _full_pages(tiff) for band in range(_bands(p))][index]
        pixels: NDArray[Any] = page.asarray(maxworkers=1)
        if "S" in page.axes:
            pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            # ImageJ keeps the measured values, and its table only tints them.
            return pixels if tiff.is_imagej else np.asarray(page.colormap.T[pixels])
        if page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            return np.asarray(~pixels[..., :3] * (~pixels[..., 3:]).astype(np.float32))
        return pixels[..., band] if _bands(page) > 1 else pixels
