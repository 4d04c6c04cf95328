"""`wellstat serve`: a private Redis, the API and a worker, kept running together."""

import http.client
import os
import socket
import sys
import time
from contextlib import closing, suppress

import click

from wellstat.schema import InputError
from wellstat_api.data_folder import data_folder, keep_link, private_redis
from wellstat_worker.check_in import CHECK_IN_SECONDS, process_name, worker_is_up
from wellstat_worker.processes import ChildProcesses
from wellstat_worker.script import UnavailableError, blocking_script
from wellstat_worker.settings import Settings


def supervise(settings: Settings) -> None:
    folder = data_folder(settings)
    with private_redis(folder, settings) as (settings, children):
        settings = settings.model_copy(update={"port": _free_port(settings.host, settings.port)})
        click.echo(f"Starting, with jobs in {folder}. The first start compiles.", err=True)
        try:
            if not children.stop_signal.received and _start(children, settings):
                host = f"[{settings.host}]" if ":" in settings.host else settings.host
                click.echo(f"wellstat is ready at http://{host}:{settings.port}")
                children.keep_running(settings.frozen_seconds, lambda: keep_link(settings))
        finally:
            children.stop(settings.drain_seconds + 4, "api", "worker")


def _start(children: ChildProcesses, settings: Settings) -> bool:
    """False if a stop signal came first."""
    script = blocking_script(settings)

    def worker_answers(pid: int) -> bool:
        with suppress(UnavailableError):
            return process_name(pid) in script("workers", "main", CHECK_IN_SECONDS + 1)
        return True  # the silence is Redis's

    def api_answers(pid: int) -> bool:
        api = http.client.HTTPConnection(settings.host, settings.port, settings.frozen_seconds)
        with closing(api), suppress(OSError, http.client.HTTPException):
            api.request("GET", "/healthz")
            return bool(api.getresponse().read())
        return False

    script("forget_workers")
    children.start("worker", lambda: _become("worker", settings), worker_answers)
    children.start("api", lambda: _become("api", settings), api_answers)
    while not children.stop_signal.received:
        for name in children.exited():
            raise click.ClickException(f"The {name} process could not start; see the lines above.")
        if children.all_answered() and worker_is_up(settings):
            return True
        time.sleep(0.1)
    return False


def _free_port(host: str, port: int) -> int:
    """Fail now, not after compiling. Port 0 stands for any free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as trial:
            return int(trial.getsockname()[1])
    except OSError as error:
        raise InputError(f"Cannot listen: {error}. Choose another --host or --port.") from error


def _become(role: str, settings: Settings) -> None:
    given = {name: getattr(settings, name) for name in ("host", "port", "data_dir", "cores")}
    given["redis_url"] = settings.redis_url.get_secret_value()
    environment = os.environ | {f"WELLSTAT_{name.upper()}": str(given[name]) for name in given}
    os.execve(sys.executable, [sys.executable, "-P", "-m", "wellstat_api", role], environment)
