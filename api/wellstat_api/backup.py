"""Backups that do not depend on Redis's file format: a zip with a folder for each job."""

import json
import os
import shutil
import sys
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

import click
import redis

from wellstat.schema import InputError
from wellstat_api.data_folder import (
    ONE_FILE,
    FolderInUseError,
    data_folder,
    holds_jobs,
    private_redis,
    reaching,
)
from wellstat_worker.input_parts import READINGS, further_parts, input_fields, read_input
from wellstat_worker.records import READABLE_FORMATS
from wellstat_worker.script import UnavailableError, blocking_client, blocking_script
from wellstat_worker.settings import Settings

MARK = b"wellstat backup 1"
JOB_KEY = b"wellstat:job:"
BINARY_FIELDS = ("input", "result", "fingerprint")  # each is a file beside record.json
UNSAVED_FIELDS = ("lease", "published_at", "sole_owner", "parts", "part_count")

Record = dict[str, bytes]


def back_up(path: Path, data_dir: Path | None, settings: Settings) -> str:
    folder = _folder(data_dir, settings)
    if folder and not holds_jobs(folder):
        raise InputError(f"No service has used {folder}. Name its folder with --data-dir.")
    with _store(folder, settings) as settings:
        if path == Path("-"):
            count = _write(sys.stdout.buffer, settings)
        else:  # private to this user, and an earlier backup stays until this one is whole
            with tempfile.TemporaryDirectory(dir=path.parent) as aside:
                whole = Path(aside, path.name)
                whole.touch(0o600)
                with whole.open("wb") as file:
                    count = _write(file, settings)
                    os.fsync(file)
                whole.replace(path)
    return f"Saved {count:,} jobs from {folder or 'WELLSTAT_REDIS_URL'}."


def restore_from(file: IO[bytes], data_dir: Path | None, settings: Settings) -> str:
    folder = _folder(data_dir, settings)
    with _checked(file, settings) as archive, _store(folder, settings) as settings:
        script, added = blocking_script(settings), []
        for job_id, record in _read(archive):
            if record["format"] not in READABLE_FORMATS:
                raise InputError("A newer wellstat stored these jobs. Upgrade this one.")
            name, packed = uuid.uuid4().hex, record.pop("input")
            for part in further_parts(name, packed):
                script("put_part", *part)
            fields = [word for field in record.items() for word in field]
            added.append(bool(script("restore", job_id, *input_fields(name, packed), *fields)))
            script("drop_unadopted", name)
    where = folder or "WELLSTAT_REDIS_URL"
    return f"Added {sum(added):,} jobs to {where}; {added.count(False):,} were there already."


def _folder(data_dir: Path | None, settings: Settings) -> Path | None:
    if data_dir:
        return data_dir.expanduser().resolve()
    return None if "redis_url" in settings.model_fields_set else data_folder(settings)


@contextmanager
def _store(folder: Path | None, settings: Settings) -> Iterator[Settings]:
    """A folder's Redis is that of its running service, or else one started for the purpose."""
    with ExitStack() as stack:
        if folder:
            try:
                settings, children = stack.enter_context(private_redis(folder, settings))
                children.stop_signal.interrupt()
            except FolderInUseError:
                settings = stack.enter_context(reaching(folder, settings))
        try:
            yield settings
        except (UnavailableError, redis.RedisError) as error:
            cause = error.__cause__ or error
            raise click.ClickException(f"Redis failed: {cause} Mend that and try again.") from None


def _write(file: IO[bytes], settings: Settings) -> int:
    client, script, count = blocking_client(settings), blocking_script(settings), 0
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for key in sorted(set(client.scan_iter(JOB_KEY + b"*", count=1000))):
            for _ in range(READINGS):
                fields = cast(dict[bytes, bytes], client.hgetall(key))
                record = {name.decode(): value for name, value in fields.items()}
                packed = read_input(script, [*map(record.get, ("input", "parts", "part_count"))])
                if packed is not None:
                    break
            else:
                raise click.ClickException(f"Redis has lost a part of {key.decode()}. Delete it.")
            if record:
                _write_job(archive, key.removeprefix(JOB_KEY).decode(), record | {"input": packed})
                count += 1
        archive.comment = MARK  # only once it is whole
    return count


def _write_job(archive: zipfile.ZipFile, job_id: str, record: Record) -> None:
    if record["status"] == b"running":  # it will start afresh, and this attempt does not count
        record |= {"status": b"queued", "attempts": b"%d" % (int(record["attempts"]) - 1)}
    texts = {}
    for name, value in record.items():
        if name in BINARY_FIELDS:
            archive.writestr(f"{job_id}/{name}", value)
        elif name not in UNSAVED_FIELDS:
            texts[name] = value.decode()
    archive.writestr(f"{job_id}/record.json", json.dumps(texts))


def _read(archive: zipfile.ZipFile) -> Iterator[tuple[str, Record]]:
    record: Record = {}
    for path in archive.namelist():
        job_id, _, name = path.partition("/")
        if name in BINARY_FIELDS:
            record[name] = archive.read(path)
        else:
            texts = json.loads(archive.read(path))
            yield job_id, record | {field: text.encode() for field, text in texts.items()}
            record = {}


@contextmanager
def _checked(file: IO[bytes], settings: Settings) -> Iterator[zipfile.ZipFile]:
    """The backup, found whole. One of Redis's own snapshots is loaded and backed up first."""
    with tempfile.TemporaryDirectory() as aside, tempfile.TemporaryFile() as copy:
        start = file.read(6)
        if start.startswith((b"REDIS", b"VALKEY", b"*")):
            with Path(aside, ONE_FILE).open("wb") as snapshot:
                snapshot.write(start)
                shutil.copyfileobj(file, snapshot)
            with _store(Path(aside), settings) as loaded:
                _write(copy, loaded)
        else:
            copy.write(start)
            shutil.copyfileobj(file, copy)
        try:
            archive = zipfile.ZipFile(copy)
            is_whole = archive.comment == MARK and not archive.testzip()
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError):
            is_whole = False
        if not is_whole:
            raise InputError("This is not a whole file from `wellstat backup`. Nothing was added.")
        yield archive
