import asyncio
import http.client
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from fastapi import Request
from fastapi.routing import iter_route_contexts

import wellstat
from tests.api.calls import JSON, KEYS, WAIT, grid, problem_of
from tests.processes import until
from wellstat.contamination.synthetic_picture import encode_picture, picture_of
from wellstat.schema import InputError
from wellstat_api import bodies, scratch
from wellstat_api.app import create_app
from wellstat_api.form_body import parse_form
from wellstat_api.problems import ProblemError
from wellstat_worker.settings import Settings


def begin_post(api, length):
    """A connection that has sent its headers, and none of its body."""
    connection = http.client.HTTPConnection(api.url.removeprefix("http://"), timeout=60)
    headers = JSON | {"Authorization": f"Bearer {KEYS['ann']}", "Content-Length": str(length)}
    connection.request("POST", "/v1/fits", headers=headers)
    return closing(connection)


def scratch_files(folder):
    return list(folder.glob(f"{scratch.PREFIX}*"))


def test_a_stated_length_is_refused_unread(keyed_api):
    with begin_post(keyed_api, 10**12) as connection:
        answer = connection.getresponse()
        assert answer.status == 413
        assert "8,388,608 bytes" in json.load(answer)["detail"]


def test_a_body_without_a_length_is_cut_off(ann, keyed_scratch):
    chunks = (b" " * 2**20 for _ in range(9))
    problem_of(ann.post("/v1/fits", content=chunks, headers=JSON), 413, "too_large")
    assert not scratch_files(keyed_scratch)


def test_large_bodies_take_turns_and_leave_nothing(keyed_api, ann, keyed_scratch):
    body = json.dumps({"chip": grid()}).encode() + b" " * 2**20
    headers = JSON | {"Idempotency-Key": "one job"}
    with ThreadPoolExecutor(12) as pool:
        with ExitStack() as stalled:
            for _ in range(bodies.MAX_FILES // len(KEYS)):
                stalled.enter_context(begin_post(keyed_api, 2**22)).send(b" " * 2**20)
            until(lambda: len(scratch_files(keyed_scratch)) == bodies.MAX_FILES // len(KEYS))
            posts = [
                pool.submit(ann.post, "/v1/fits", content=body, headers=headers) for _ in range(12)
            ]
            assert ann.post("/v1/fits", json={"chip": grid()}).status_code == 202
            assert not any(post.done() for post in posts)
            assert {f.stat().st_mode & 0o777 for f in scratch_files(keyed_scratch)} == {0o600}
        assert [post.result().status_code for post in posts] == [202] * 12
    assert not scratch_files(keyed_scratch)
    assert not keyed_api.events("fault")


def test_a_large_picture_reaches_the_worker_whole_and_leaves_no_file(client, ann, keyed_scratch):
    chip = wellstat.simulate(rows=100, columns=100, seeding={"FAM": 0.25})
    picture = encode_picture(picture_of(chip), ".tif")
    assert len(picture) > scratch.PIPED_BYTES
    job = client.post("/v1/fits/upload", files={"file": picture}, headers=WAIT).json()
    assert job["result"]["channels"].popitem()[1]["positive"] == chip.calls.sum()
    assert ann.post("/v1/fits/upload", files={"file": picture}).status_code == 202
    assert not scratch_files(keyed_scratch)


def test_bodies_in_memory_share_one_cap_which_stalled_senders_give_back(monkeypatch):
    monkeypatch.setattr(bodies, "ALL_IN_MEMORY_BYTES", 250)
    monkeypatch.setattr(bodies, "PACE_SECONDS", 0.01)
    app = create_app(Settings())
    scope = {"type": "http", "headers": [(b"content-type", b"application/json")], "app": app}
    scope["state"] = {"owner": "lab"}

    async def stalling():
        messages = asyncio.Queue()
        messages.put_nowait({"type": "http.request", "body": b" " * 100, "more_body": True})
        with pytest.raises(ProblemError) as refusal:
            await bodies.with_body(Request(scope, messages.get), bodies.JSON, print)
        return refusal.value.code

    async def three_at_once():
        return await asyncio.gather(stalling(), stalling(), stalling())

    assert asyncio.run(three_at_once()) == ["timeout", "timeout", "busy"]
    assert app.state.allowances["lab"].free_bytes == 250


@pytest.mark.parametrize(("chunk_bytes", "outcome"), [(1, "timeout"), (60, 6000)])
def test_a_sender_must_keep_pace_however_long_it_takes_in_all(monkeypatch, chunk_bytes, outcome):
    monkeypatch.setattr(bodies, "PACE_BYTES", 100)
    now = 0
    monkeypatch.setattr(bodies, "time", SimpleNamespace(monotonic=lambda: now))
    app = create_app(Settings())
    scope = {"type": "http", "headers": [(b"content-type", b"application/json")], "app": app}
    scope["state"] = {"owner": "lab"}

    async def a_chunk_every_ten_seconds():
        nonlocal now
        await asyncio.sleep(0.001)
        now += 10
        return {"type": "http.request", "body": b" " * chunk_bytes, "more_body": now < 1000}

    request = Request(scope, a_chunk_every_ten_seconds)
    try:
        found = asyncio.run(bodies.with_body(request, bodies.JSON, lambda b: b.size, is_quick=bool))
    except ProblemError as refusal:
        found = refusal.code
    assert found == outcome


def test_no_route_leaves_fastapi_to_receive_its_body():
    routes = list(iter_route_contexts(create_app(Settings()).routes))
    assert "/v1/fits" in [route.path for route in routes]
    assert not [route.path for route in routes if getattr(route, "body_field", None)]


def test_a_small_body_is_held_to_the_same_rules(client):
    def post(content, headers=JSON):
        return client.post("/v1/chips/plan", content=content, headers=headers)

    problem_of(post(b"{}" + b" " * 2**19), 413, "too_large")
    problem_of(post(b"{}", {"Content-Type": "text/plain"}), 415, "wrong_content_type")
    for content, words in [
        (b"", "not JSON"),
        (b"null", "JSON object"),
        (b"[]", "JSON object"),
        (b'{"rate": 0, "rate": 0.1}', "twice"),
        (b'{"rate": NaN}', "rate"),
        (b'{"row": 5}', "no such field"),
    ]:
        assert words in problem_of(post(content), 422, "invalid_input")["detail"]


def test_only_stale_scratch_files_are_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name, age in ((f"{scratch.PREFIX}old", 7200), (f"{scratch.PREFIX}new", 0), ("other", 7200)):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - age,) * 2)

    async def start():
        scratch.remove_stale_files()

    asyncio.run(start())
    assert {path.name for path in tmp_path.iterdir()} == {f"{scratch.PREFIX}new", "other"}


def test_an_upload_that_was_fresh_when_the_api_died_is_removed_later(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(scratch, "STALE_SECONDS", 0.1)
    (left := tmp_path / f"{scratch.PREFIX}left").touch()

    async def serve():
        os.utime(left)
        scratch.remove_stale_files()
        await asyncio.sleep(0.3)

    asyncio.run(serve())
    assert not left.exists()


def test_no_room_for_scratch_is_a_503(tmp_path):
    with pytest.raises(ProblemError) as refusal:
        scratch.append(tmp_path / "gone" / "file", b"0")
    assert (refusal.value.status_code, refusal.value.code) == (503, "unavailable")


def form(*parts):
    start = b'--b\r\nContent-Disposition: form-data; name="%b"%b\r\n\r\n%b\r\n'
    content = b"".join(start % part for part in parts) + b"--b--"
    return bodies.Body(content, f"{bodies.FORM}; boundary=b", len(content))


def test_a_form_needs_no_temporary_file_and_may_be_in_latin_1(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    sent = form((b"file", b'; filename="Pr\xf8ve"', bytes(2**21)), (b"panel", b"", "ø".encode()))
    assert parse_form(sent) == ("Prøve", {"file": bytes(2**21), "panel": "ø"})


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ([(b"file", b'; filename=""', b"")] * 2001, "2,000 files"),
        ([(b"panel", b"", b"")] * 201, "Too many fields"),
        ([(b"panel", b"", bytes(2**16 + 1))], "maximum size"),
    ],
)
def test_a_form_past_its_limits_is_refused(parts, words):
    with pytest.raises(InputError, match=words):
        parse_form(form(*parts))
