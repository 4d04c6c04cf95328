"""Requests and checks that the HTTP tests share."""

import httpx
import numpy as np

from wellstat.grid import as_rows

WAIT = {"Prefer": "wait=60"}
JSON = {"Content-Type": "application/json"}
KEYS = {"ann": "a" * 24, "bob": "b" * 24}


def connect(running, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=running.url, headers=headers, timeout=120, trust_env=False)


def random_calls(rows=30, columns=40, seed=0):
    """Two channels with no leaks, and some invalid wells."""
    rng = np.random.default_rng(seed)
    calls = (rng.random((2, rows, columns)) < 0.2).astype(np.int8)
    calls[:, rng.random((rows, columns)) < 0.03] = -1
    return calls


def grid(calls=None, form=as_rows):
    calls = random_calls() if calls is None else calls
    return {"lattice": "square", "channels": {"VIC": form(calls[0]), "FAM": form(calls[1])}}


def as_arrays(plane):
    return np.where(plane < 0, None, plane).tolist()


def result_of(answer):
    assert answer.status_code == 202, answer.text
    assert answer.json()["status"] == "succeeded", answer.text
    return answer.json()["result"]


def problem_of(answer, status, code):
    assert answer.status_code == status, answer.text[:500]
    assert answer.headers["content-type"] == "application/problem+json"
    problem = answer.json()
    assert (problem["status"], problem["code"]) == (status, code)
    assert problem["request_id"] == answer.headers["x-request-id"]
    return problem
