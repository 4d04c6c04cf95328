"""A multipart body: a file or a run's files, perhaps a layout, and the options as form fields."""

import io
import itertools
import json
import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from os.path import commonprefix
from typing import Any, cast

from python_multipart import multipart
from python_multipart.exceptions import FormParserError

from wellstat.json_input import parse_json
from wellstat.schema import InputError
from wellstat_api.bodies import FORM, Body
from wellstat_api.problems import invalid_field

MAX_FILES = 2000  # a file for each panel of the largest plate, and some more
_LIMITS = {"MAX_FIELDS": 200, "MAX_FIELD_SIZE": 2**16, "MAX_MEMORY_FILE_SIZE": None}
OBJECT_FIELDS = ("metadata", "published", "abc", "layout", "prior")
FILE_FIELDS = ("file", "layout")
LIST_FIELDS = ("channels", "linked")
TEXT_OR_OBJECT_FIELDS = ("thresholds", "columns")

File = tuple[str, bytes]  # its name and content


def as_form(schema: dict[str, Any]) -> None:
    """A form's `json_schema_extra`: each field is a file or one plain value, and starts blank.

    A default is only described. Clients would send it, and it would outrank what the file states.
    """
    for name, field in schema["properties"].items():
        kinds = [kind for kind in field.get("anyOf", [field]) if kind.get("type") != "null"]
        is_plain = len(kinds) == 1 and kinds[0].get("type") not in (None, "object", "array")
        said, default = [field.get("description")], field.get("default")
        if name in FILE_FIELDS:
            kind = {"type": "string", "format": "binary"}
        elif is_plain:
            kind = {key: value for key, value in kinds[0].items() if key != "default"}
            said.append(None if default is None else f"By default {json.dumps(default)}.")
        else:
            kind = {"type": "string"}
            said.append("A JSON object." if name in OBJECT_FIELDS else None)
        blank = {} if name in FILE_FIELDS else {"example": ""}
        schema["properties"][name] = kind | blank | {"description": " ".join(filter(None, said))}
    schema["properties"] = {"file": {}} | schema["properties"]  # shown first


def parse_form(body: Body) -> tuple[str, dict[str, Any]]:
    """The file's name, and the fields, where a file stands as its content."""
    try:
        files, texts = _parts(body)
    except FormParserError as error:
        raise InputError(
            f"The form cannot be read: {str(error).rstrip('.')}. "
            "Send a `file`, and options as text fields."
        ) from None
    if "file" not in files:
        raise invalid_field("file", "Attach the file here, as `curl -F file=@chip.csv` does.")
    name, _ = file = _as_one(files["file"])
    fields = nested(pair for pair in texts if pair[1].strip())  # browsers send blank boxes
    for field, sent in (files | {"file": [file]}).items():
        for _, content in sent:
            _add(fields, field, content, field)
    return name, fields


def nested(texts: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The fields of a form or a query, as a JSON body would give them.

    An object comes as JSON, `abc={"draws": 5}`, or a member at a time, `abc.draws=5`.
    """
    fields: dict[str, Any] = {}
    for field, text in texts:
        name, _, member = field.partition(".")
        if member and name in OBJECT_FIELDS + TEXT_OR_OBJECT_FIELDS:
            _add(fields.setdefault(name, {}), member, text, field)
        else:
            _add(fields, field, _value(field, text), field)
    return fields


def _add(members: object, name: str, value: object, field: str) -> None:
    if not isinstance(members, dict) or name in members:
        raise invalid_field(field[:60], "This field is given twice. Remove one.")
    members[name] = value


def _value(name: str, text: str) -> object:
    start, value = text.lstrip()[:1], text
    is_object = name in OBJECT_FIELDS or (name in TEXT_OR_OBJECT_FIELDS and start == "{")
    if is_object or (name in LIST_FIELDS and start == "["):
        with suppress(InputError):
            value = parse_json(text.encode())
    if is_object and not isinstance(value, dict):
        raise invalid_field(name, f"Send a JSON object, or fields named `{name}.NAME`.")
    return value


def _as_one(files: list[File]) -> File:
    """Several files are read as their zip would be, and named for how their names start."""
    if len(files) == 1:
        return files[0]
    names = [name for name, _ in files]
    if len(set(names)) < len(names):
        raise invalid_field("file", "Give each file of a run a name of its own.")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files:
            archive.writestr(zipfile.ZipInfo(name), content)
    words = [re.split(r"([ _.-]+)", name[:200]) for name in names]
    shared = "".join(commonprefix(words)).rstrip(" _.-")  # noqa: RUF071 (words, not paths)
    return f"{shared or min(names)} ({len(files)} files)", packed.getvalue()


def _parts(body: Body) -> tuple[dict[str, list[File]], list[tuple[str, str]]]:
    files: dict[str, list[File]] = {}
    texts = []

    def on_field(field: multipart.Field) -> None:
        texts.append((_decoded(field.field_name), _decoded(field.value)))

    def on_file(file: multipart.File) -> None:
        if next(count) > MAX_FILES:
            raise FormParserError(f"It has over {MAX_FILES:,} files")
        # A browser sends a box in which no file was chosen as an empty file without a name.
        if file.size or file.file_name:
            sent = _decoded(file.file_name) or "file", cast(io.BytesIO, file.file_object).getvalue()
            files.setdefault(_decoded(file.field_name), []).append(sent)

    count = itertools.count(1)
    boundary = multipart.parse_options_header(body.content_type)[1].get(b"boundary")
    parser = multipart.FormParser(FORM, on_field, on_file, boundary=boundary, config=_LIMITS)
    with body.open() as stream:
        while chunk := stream.read(2**20):
            parser.write(chunk)
    parser.finalize()
    return files, texts


def _decoded(text: bytes | None) -> str:
    try:
        return (text or b"").decode()
    except UnicodeDecodeError:
        return (text or b"").decode("latin-1")
