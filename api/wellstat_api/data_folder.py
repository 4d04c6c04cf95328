"""The data folder of `wellstat serve`, and the private Redis that keeps the jobs in it."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote

import click
import filelock
import platformdirs
import redis
import structlog
from pydantic import SecretStr

from wellstat.schema import InputError
from wellstat_worker.processes import ChildProcesses
from wellstat_worker.script import blocking_client
from wellstat_worker.settings import Settings

SOCKET, LOCK, REDIS_LOG = "redis.sock", "wellstat.lock", "redis.log"
# Redis 6 appends to one file, and later versions to the newest of several in a folder.
ONE_FILE, FILES = "appendonly.aof", "appendonlydir"
SNAPSHOT_CHECKSUM_BYTES = 8
MAX_SOCKET_PATH = 100
NO_REDIS = """`wellstat serve` needs redis-server or valkey-server on PATH. Install one with:
  Debian, Ubuntu   sudo apt install redis-server
  Fedora           sudo dnf install valkey
  macOS            brew install redis
  conda            conda install -c conda-forge redis-server"""
NO_START = """Redis could not start, and no job was changed. Its redis.log ends:
{last_lines}
If a newer Redis or Valkey wrote the file, put that program on PATH and run `wellstat backup`.
If the file is damaged, restore a backup into a new folder: `wellstat restore FILE --data-dir NEW`.
Without a backup, copy the folder and run `redis-check-aof --fix` on the file that the log names.
That drops all that was written after the damage."""

log = structlog.get_logger()


class FolderInUseError(InputError):
    pass


def data_folder(settings: Settings) -> Path:
    return (settings.data_dir or platformdirs.user_data_path("wellstat")).expanduser().resolve()


def holds_jobs(folder: Path) -> bool:
    return (folder / ONE_FILE).exists() or (folder / FILES).exists()


@contextmanager
def reaching(folder: Path, settings: Settings) -> Iterator[Settings]:
    """Settings for the folder's Redis. A socket's path must be short, so a long one gets a link."""
    path = folder / SOCKET
    with ExitStack() as stack:
        if len(bytes(path)) > MAX_SOCKET_PATH:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), SOCKET)
        url = SecretStr(f"unix://{quote(str(path))}")
        settings = settings.model_copy(update={"redis_url": url, "data_dir": folder})
        keep_link(settings)
        yield settings


def keep_link(settings: Settings) -> None:
    """Systems clear out their temporary folder, also of a link that is in use."""
    link, folder = Path(settings.redis_options()["path"]), settings.data_dir
    if folder and link.parent != folder and not link.is_symlink():
        with suppress(OSError):
            link.parent.mkdir(mode=0o700, exist_ok=True)
            link.symlink_to(folder / SOCKET)


@contextmanager
def private_redis(folder: Path, settings: Settings) -> Iterator[tuple[Settings, ChildProcesses]]:
    """Take the folder, and run its Redis. That has loaded the jobs, unless a stop signal came."""
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise click.ClickException(NO_REDIS)
    with _own(folder), reaching(folder, settings) as settings, ChildProcesses() as children:
        _notice_stray_backups(folder)
        client = blocking_client(settings)
        with suppress(redis.RedisError):  # a server left from an earlier run must not share files
            client.shutdown()
        run = partial(_become_redis, str(Path(program).absolute()), folder, settings)
        children.start("redis", run, lambda pid: _answers(client))
        try:
            while not (children.all_answered() or children.stop_signal.received):
                if children.exited():
                    raise click.ClickException(NO_START.format(last_lines=_end_of_log(folder)))
                time.sleep(0.02)
            one_file = folder / ONE_FILE
            if (folder / FILES).exists() and one_file.exists() and not one_file.stat().st_size:
                one_file.unlink()  # Redis 6 has overlooked the jobs, and started empty
                raise InputError(f"The jobs in {folder} need Redis 7 or later. Put that on PATH.")
            yield settings, children
        finally:
            children.stop(10, "redis")


def _end_of_log(folder: Path) -> str:
    with suppress(OSError):
        return "\n".join((folder / REDIS_LOG).read_text(errors="replace").splitlines()[-3:])
    return ""


def _answers(client: redis.Redis) -> bool:
    with suppress(redis.RedisError):
        return bool(client.ping())
    return False


@contextmanager
def _own(folder: Path) -> Iterator[None]:
    """Make the folder private, and keep a second service out of it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if all(path.name.startswith(("redis.", "appendonly", LOCK)) for path in folder.iterdir()):
        folder.chmod(0o700)  # where it has other uses too, our files are still private
    try:
        held = filelock.FileLock(folder / LOCK, mode=0o600).acquire(timeout=1)
    except filelock.Timeout:
        raise FolderInUseError(
            f"Another `wellstat serve` is using {folder}. Stop it, or choose another --data-dir."
        ) from None
    with held:
        yield


def _notice_stray_backups(folder: Path) -> None:
    """Redis passes over these without a word."""
    mend = "Move it out of the folder. `wellstat restore FILE` adds its jobs to the others."
    if (folder / ONE_FILE).exists() and (folder / FILES).exists():
        raise InputError(f"{folder / ONE_FILE} would be ignored. {mend}")
    for path in (*folder.glob("*.rdb"), *folder.glob("*.zip")):
        log.warning("backup not loaded", file=str(path), mend=mend)


def repair_tail(folder: Path) -> None:
    """A power cut can leave zeros in place of a write that was never acknowledged.

    Redis refuses those, though it does drop a last write that was cut short.
    """
    appended = folder.glob(f"{FILES}/*.incr.aof")
    path = max(appended, key=lambda p: int(p.name.split(".")[-3]), default=folder / ONE_FILE)
    if not path.exists():
        return
    with path.open("r+b") as file:
        size = end = file.seek(0, os.SEEK_END)
        while end:
            start = file.seek(max(0, end - 2**16))
            end = start + len(file.read(end - start).rstrip(b"\0"))
            if end > start:
                break
        if size - end > (SNAPSHOT_CHECKSUM_BYTES if path.name == ONE_FILE else 0):
            copy = folder / time.strftime("redis.before-repair-%Y%m%d-%H%M%S")
            shutil.copyfile(path, copy)
            file.truncate(end)
            log.warning("zeros cut from Redis's file", bytes=size - end, original=str(copy))


def _become_redis(program: str, folder: Path, settings: Settings) -> None:
    half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**21
    options = {
        "port": "0",
        "unixsocket": SOCKET,
        "unixsocketperm": "600",
        "logfile": REDIS_LOG,
        "loglevel": "warning",
        "save": "",
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory": f"{settings.redis_memory_mb or half_of_memory}mb",
        "maxmemory-policy": "noeviction",
    }
    os.chdir(folder)
    os.umask(0o077)
    for unfinished in folder.glob("temp-rewriteaof-*.aof"):
        unfinished.unlink()
    repair_tail(folder)
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    os.execv(program, [program, *words])
