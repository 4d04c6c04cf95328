"""How /v1/richness fares beside /healthz, and while large bodies and reports are in flight.

Run `python -m benchmarks.responsiveness` from the repository's root. It needs `wrk` and starts its
own service.
"""

import json
import multiprocessing
import re
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl

from tests.processes import start_service
from wellstat.grid import as_rows

SIDE = 3162  # ten million wells
LOAD_SECONDS = 8
PROBE_PAUSE_SECONDS = 0.005
JSON = {"Content-Type": "application/json"}
WAIT = {"Prefer": "wait=60"}
RANDOM_SAMPLES = """
request = function()
  local draws = math.floor(10 ^ (1 + 9 * math.random()))
  local distinct = math.max(1, math.floor(draws * math.random() ^ 0.1))
  local body = '{"draws":' .. draws .. ',"distinct":' .. distinct .. '}'
  return wrk.format("POST", "/v1/richness", {["Content-Type"] = "application/json"}, body)
end
"""


def connect(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, timeout=300, trust_env=False)


def request_rate(*arguments: str) -> float:
    printed = subprocess.check_output(["wrk", "-t1", "-c16", "-d2s", *arguments], text=True)
    assert "Non-2xx" not in printed, printed
    return float(re.findall(r"Requests/sec:\s+(\S+)", printed)[0])


def print_rate_ratio(url: str, folder: Path) -> None:
    script = folder / "samples.lua"
    script.write_text(RANDOM_SAMPLES)
    rates = [
        (request_rate("-s", str(script), url), request_rate(f"{url}/healthz")) for _ in range(3)
    ]
    richness, health = np.median(rates, axis=0)
    print(f"richness {richness:.0f}/s, healthz {health:.0f}/s: {richness / health:.2f} (aim: 0.33)")


def loads(client: httpx.Client) -> dict[str, httpx.Request]:
    """Synthetic three-channel chips in each form, and the other large requests."""
    calls = (np.random.default_rng(0).random((3, SIDE, SIDE)) < 0.05).astype(np.int8)
    planes = dict(zip(("FAM", "VIC", "Cy5"), calls, strict=True))
    rows, columns = np.indices((SIDE, SIDE)).reshape(2, -1)
    table = pl.DataFrame(
        {"row": rows, "column": columns} | {n: p.ravel() for n, p in planes.items()}
    )

    def post(path: str, body: object) -> httpx.Request:
        return client.build_request("POST", path, content=json.dumps(body), headers=JSON)

    def fit(form) -> httpx.Request:
        channels = {name: form(plane) for name, plane in planes.items()}
        return post("/v1/fits", {"chip": {"lattice": "square", "channels": channels}})

    file = {"file": ("chip.csv", table.write_csv().encode())}
    recipe = {
        "lattice": "square",
        "rows": SIDE,
        "columns": SIDE,
        "seeding": dict.fromkeys(planes, 0.1),
    }
    fitted = client.send(fit(as_rows)).raise_for_status().headers["location"]
    client.get(fitted, headers=WAIT)
    return {
        "JSON strings": fit(as_rows),
        "JSON arrays": fit(np.ndarray.tolist),
        "CSV upload": client.build_request(
            "POST", "/v1/fits/upload", files=file, data={"lattice": "square"}
        ),
        "simulated chip": post("/v1/chips/simulate", recipe | {"rate": 0.02}),
        "report": client.build_request("GET", f"{fitted}/report.html"),
        "a million counts": post("/v1/richness", {"counts": [1, 1, 2, 3] * 250_000}),
    }


def probe(url: str, done, answers) -> None:
    """In a process of its own, so that sending the load does not delay it."""
    seconds = []
    with connect(url) as client:
        client.get("/healthz")
        answers.put("ready")
        while not done.wait(PROBE_PAUSE_SECONDS):
            start = time.perf_counter()
            client.post("/v1/richness", json={"draws": 90, "distinct": 88}).raise_for_status()
            seconds.append(time.perf_counter() - start)
    answers.put(seconds)


def print_latency(name: str, client: httpx.Client, load: httpx.Request) -> None:
    processes = multiprocessing.get_context("spawn")
    done, answers = processes.Event(), processes.Queue()
    prober = processes.Process(
        target=probe, args=(str(client.base_url), done, answers), daemon=True
    )
    prober.start()
    answers.get()
    took: list[float] = []
    while sum(took) < LOAD_SECONDS:
        answer = client.send(load).raise_for_status()
        took.append(answer.elapsed.total_seconds())
        if "location" in answer.headers:
            client.delete(answer.headers["location"])
    done.set()
    median, p99, worst = np.quantile(answers.get(), [0.5, 0.99, 1]) * 1000
    prober.join()
    megabytes = (int(load.headers.get("content-length", 0)) + len(answer.content)) / 1e6
    print(f"{name:17}{megabytes:6.0f}{np.median(took):8.2f}{median:10.1f}{p99:7.1f}{worst:7.1f}")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        start_service(folder) as service,
        connect(service.url) as client,
    ):
        print_rate_ratio(service.url, Path(folder))
        print("\nThe large request, and /v1/richness meanwhile in ms (aim: p99 under 50)")
        print(f"{'':17}{'MB':>6}{'s':>8}{'median':>10}{'p99':>7}{'worst':>7}")
        for name, load in loads(client).items():
            print_latency(name, client, load)


if __name__ == "__main__":
    main()
