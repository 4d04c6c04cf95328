"""words.js finds phrases by their text, so each is tried here on the message that has it."""

import re

import pytest

from tests.api.calls import grid

REWORD = """async (problem) => {
    const { messageOf, plain } = await import("./web/words.js");
    return plain(messageOf(problem));
}"""
POOL, TABLE = "/v1/richness", "/v1/fits/upload"
UNCLEAR_COLUMN = b"row,column,FAM,status\n0,0,1,1\n0,1,0,1\n1,0,0,1\n1,1,1,1\n"


def upload(content, **fields):
    return {"files": {"file": content}, "data": fields}


@pytest.mark.parametrize(
    ("path", "sent", "words"),
    [
        ("/v1/fits", {"json": {"chip": grid(), "max_rate": 0.6}}, "limit of 60%, every.*chip.$"),
        ("/v1/fits", {"json": {"chip": grid(), "dilution": 1e99}}, "Type at most 1,000,000,"),
        (TABLE, upload(b"1", thresholds="FAM=high"), "a number or “auto”. For"),
        (TABLE, upload(UNCLEAR_COLUMN, lattice="square"), "its role under “Columns”"),
        (f"{POOL}/upload", upload(b"1\n2\n3\n3\n"), "Say which under “The list holds”"),
        (f"{POOL}/upload", upload(b"red\nblue\nblue\n"), "Say which under “First line”"),
        (POOL, {"json": {"draws": 5, "distinct": 6}}, "“Distinct kinds” .* exceed “Draws”"),
        (POOL, {"json": {"draws": 9, "distinct": 8, "prior": {"max": 5}}}, "Raise “Largest"),
        (POOL, {"json": {"draws": 90, "distinct": 89}}, "other assumptions .* give a “Largest"),
    ],
)
def test_a_message_for_programmers_is_reworded(page, client, path, sent, words):
    answer = client.post(path, **sent).json()
    problem = answer if "detail" in answer else {"detail": answer["flags"][0]["message"]}
    assert re.search(words, page.evaluate(REWORD, problem))
