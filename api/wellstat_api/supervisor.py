"""`wellstat serve`: a private Redis, the API and a worker, kept running together."""

import os
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import click
import filelock
import platformdirs
import redis
from pydantic import SecretStr

from wellstat.schema import InputError
from wellstat_worker.processes import Family
from wellstat_worker.records import UnavailableError, blocking_client, blocking_script, worker_is_up
from wellstat_worker.settings import Settings

SOCKET, LOCK, REDIS_LOG = "redis.sock", "wellstat.lock", "redis.log"
MAX_SOCKET_PATH = 100
NO_REDIS = """`wellstat serve` needs redis-server or valkey-server on PATH. Install one with:
  Debian, Ubuntu   sudo apt install redis-server
  Fedora           sudo dnf install valkey
  macOS            brew install redis
  conda            conda install -c conda-forge redis-server"""


def supervise(settings: Settings) -> None:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        raise click.ClickException(NO_REDIS)
    folder = (settings.data_dir or platformdirs.user_data_path("wellstat")).expanduser().resolve()

    with _own(folder), _socket_url(folder) as url, Family() as family:
        port = _free_port(settings.host, settings.port)
        roles = {"redis_url": SecretStr(url), "data_dir": folder, "port": port}
        settings = settings.model_copy(update=roles)
        click.echo(f"Starting, with jobs in {folder}. The first start compiles.", err=True)
        try:
            if _start(family, os.path.abspath(program), folder, settings):  # noqa: PTH100
                host = f"[{settings.host}]" if ":" in settings.host else settings.host
                click.echo(f"wellstat is ready at http://{host}:{port}")
                family.keep_running()
        finally:
            family.stop(settings.drain_seconds + 4, "api", "worker")
            family.stop(10, "redis")


def _start(family: Family, program: str, folder: Path, settings: Settings) -> bool:
    """False if a stop signal came first."""

    def wait_until(condition: Callable[[], bool]) -> bool:
        while not family.stop_signal.received:
            for name in family.exited():
                where = folder / REDIS_LOG if name == "redis" else "the lines above"
                raise click.ClickException(f"The {name} process could not start; see {where}.")
            with suppress(UnavailableError, OSError):
                if condition():
                    return True
            time.sleep(0.05)
        return False

    def api_is_up() -> bool:
        socket.create_connection((settings.host, settings.port), timeout=1).close()
        return True

    with suppress(redis.RedisError):  # a server left from an earlier run must not share the files
        blocking_client(settings).shutdown()
    family.start("redis", lambda: _become_redis(program, folder, settings))
    script = blocking_script(settings)
    if not wait_until(lambda: script("forget_workers") is None):
        return False
    family.start("worker", lambda: _become("worker", settings))
    family.start("api", lambda: _become("api", settings))
    return wait_until(lambda: worker_is_up(settings) and api_is_up())


@contextmanager
def _own(folder: Path) -> Iterator[None]:
    """Make the folder private, and keep a second service out of it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if all(path.name.startswith(("redis.", "appendonly", LOCK)) for path in folder.iterdir()):
        folder.chmod(0o700)  # where it has other uses too, our files are still private
    try:
        held = filelock.FileLock(folder / LOCK, mode=0o600).acquire(timeout=1)
    except filelock.Timeout:
        raise InputError(
            f"Another `wellstat serve` is using {folder}. Stop it, or choose another --data-dir."
        ) from None
    with held:
        yield


@contextmanager
def _socket_url(folder: Path) -> Iterator[str]:
    """The system limits a socket's path, so a long one is reached through a short link."""
    path = folder / SOCKET
    with ExitStack() as stack:
        if len(bytes(path)) > MAX_SOCKET_PATH:
            link = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), SOCKET)
            link.symlink_to(path)
            path = link
        yield f"unix://{quote(str(path))}"


def _free_port(host: str, port: int) -> int:
    """Fail now, not after compiling. Port 0 stands for any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as trial:
            return int(trial.getsockname()[1])
    except OSError as error:
        raise InputError(f"Cannot listen: {error}. Choose another --host or --port.") from error


def _become_redis(program: str, folder: Path, settings: Settings) -> None:
    half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**21
    options = {
        "port": "0",
        "unixsocket": SOCKET,
        "unixsocketperm": "600",
        "logfile": REDIS_LOG,
        "save": "",
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory": f"{settings.redis_memory_mb or half_of_memory}mb",
        "maxmemory-policy": "noeviction",
    }
    os.chdir(folder)
    os.umask(0o077)
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    os.execv(program, [program, *words])


def _become(role: str, settings: Settings) -> None:
    given = {name: getattr(settings, name) for name in ("host", "port", "data_dir", "cores")}
    given["redis_url"] = settings.redis_url.get_secret_value()
    environment = os.environ | {f"WELLSTAT_{name.upper()}": str(given[name]) for name in given}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "wellstat_api", role], environment)
