"""A multipart body: one file, and the options as form fields."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from typing import Any, BinaryIO

from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from wellstat.json_input import parse_json
from wellstat.schema import InputError
from wellstat_api.problems import invalid_field
from wellstat_api.scratch import needing_room

MAX_FIELDS = 200
MAX_FIELD_BYTES = 2**16
OBJECT_FIELDS = ("metadata", "published", "abc")
TEXT_OR_OBJECT_FIELDS = ("thresholds", "columns")


def parse_form(body: BinaryIO, content_type: str) -> tuple[str, dict[str, Any]]:
    """The file's name, and the fields, with its content as `file`."""
    try:
        with needing_room():  # the parser keeps a large file on disk
            name, content, texts = asyncio.run(_parts(body, content_type))
    except MultiPartException as error:
        raise InputError(
            f"The form cannot be read: {error.message} Send one `file`, and options as text fields."
        ) from None
    filled = [(field, text) for field, text in texts if text.strip()]  # browsers send blank boxes
    return name, nested(filled) | {"file": content}


def nested(texts: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """The fields of a form or a query, as a JSON body would give them."""
    fields: dict[str, Any] = {}
    for field, text in texts:
        _add(fields, field, text)
    return fields


async def _parts(body: BinaryIO, content_type: str) -> tuple[str, bytes, list[tuple[str, str]]]:
    async def chunks() -> AsyncGenerator[bytes, None]:
        while chunk := body.read(2**20):
            yield chunk

    form = await MultiPartParser(
        Headers({"content-type": content_type}),
        chunks(),
        max_files=1,
        max_fields=MAX_FIELDS,
        max_part_size=MAX_FIELD_BYTES,
    ).parse()
    try:
        file = form.get("file")
        if not isinstance(file, UploadFile):
            raise invalid_field("file", "Attach the file here, as `curl -F file=@chip.csv` does.")
        texts = [(field, text) for field, text in form.multi_items() if isinstance(text, str)]
        return file.filename or "file", await file.read(), texts
    finally:
        await form.close()


def _add(fields: dict[str, Any], field: str, text: str) -> None:
    """An object comes as JSON, `abc={"draws": 5}`, or a member at a time, `abc.draws=5`."""
    name, _, member = field.partition(".")
    value: Any = text
    is_object = member or text.lstrip().startswith("{")
    if name not in OBJECT_FIELDS and not (name in TEXT_OR_OBJECT_FIELDS and is_object):
        name = field
    elif member and isinstance(fields.get(name, {}), dict):
        fields, name = fields.setdefault(name, {}), member
    elif not member:
        try:
            value = parse_json(text.encode())
        except InputError:
            value = None
        if not isinstance(value, dict):
            raise invalid_field(name, f"Send a JSON object, or fields named `{name}.NAME`.")
    if name in fields:
        raise invalid_field(field[:60], "This field is given twice. Remove one.")
    fields[name] = value
