"""Tell from the names of pictures which chip and channel each one shows."""

import re
from pathlib import PurePosixPath

from wellstat.files.names import DYE, ONLY_PANEL, key, listed
from wellstat.schema import InputError

COLOURS = "red", "green", "blue"
# Beside dyes, microscopes name a channel by its filter, its wavelength or its number.
_CHANNEL = re.compile(
    rf"{DYE.pattern}|tritc|dapi|e?[gyrc]fp|mcherry|t(exas|x)red|(af|alexa)\d+|\d\d\dnm"
    r"|(ch|chan|channel|w)\d+"
)
TRANSMITTED = re.compile(r"bf|brightfield|trans|transmitted|dic|phase")
_WELL = re.compile(r"([a-p])(\d\d?)")


def grouped(files: list[str], channels: list[str]) -> dict[str, dict[str, str]]:
    """Each panel's files by channel. A file that holds all of a chip's channels is under ""."""
    if len(files) == 1:
        return {ONLY_PANEL: {"": files[0]}}
    parts = {file: _split_name(file, set(map(key, channels))) for file in files}
    if len({key(channel) for channel, _ in parts.values()}) == 1:  # then it tells none apart
        parts = {file: ("", _words(file)) for file in files}
    elif nameless := [file for file, (channel, _) in parts.items() if not channel]:
        raise InputError(
            f"The names of {listed(nameless)} give no channel, while the other pictures' do. "
            "Name each like `A01_FAM.tif`, list the channels in `channels`, or leave these out."
        )
    shared = set.intersection(*(set(words) for _, words in parts.values()))
    differing = {word for _, words in parts.values() for word in words} - shared
    if differing and all(re.fullmatch(r"[cC]\d", word) for word in differing):
        raise InputError(
            f"{listed(sorted(differing))} in the pictures' names could be wells of a plate or "
            "channels of a chip. Write wells as `C01`, and channels as `ch1` or by their dye."
        )
    spelling = {key(channel): channel for channel, _ in parts.values()}
    panels: dict[str, dict[str, str]] = {}
    for file, (channel, words) in parts.items():
        own = panels.setdefault(_panel_name(words, shared), {})
        if (other := own.setdefault(spelling[key(channel)], file)) != file:
            raise InputError(f"{listed([other, file])} are of the same chip and channel. Send one.")
    return panels


def _words(file: str) -> list[str]:
    """Of a path, with a channel's name such as `Channel 1` kept as one."""
    path = re.sub(r"(?i)\.ome$", "", str(PurePosixPath(file).with_suffix("")))
    path = re.sub(
        r"(?i)(?<![a-z])(ch|channel|atto|cy|texas|bright)[ _-](?=\d|red|field)", r"\1", path
    )
    path = re.sub(r"(^|/)C(\d)-", r"\1ch\2-", path)  # ImageJ's Split Channels
    return re.findall(r"(?i)cy\d\.5|[^\W_]+", path)


def _split_name(file: str, wanted: set[str]) -> tuple[str, list[str]]:
    """The last word of a path that names a channel, or "", and the other words."""
    words = _words(file)
    for is_channel in (wanted.__contains__, _CHANNEL.fullmatch, TRANSMITTED.fullmatch):
        for index in reversed(range(len(words))):
            if is_channel(key(words[index])):
                return words[index], words[:index] + words[index + 1 :]
    return "", words


def _panel_name(words: list[str], shared: set[str]) -> str:
    own = [word for word in words if word not in shared]
    if len(own) == 1 and (well := _WELL.fullmatch(own[0].lower())):
        return f"{well[1].upper()}{int(well[2]):02}"
    return "_".join(words if all(map(str.isdigit, own)) else own) if own else ONLY_PANEL
