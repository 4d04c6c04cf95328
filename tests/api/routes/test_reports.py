import csv
import io

import pytest
from PIL import Image

from tests.api.calls import WAIT, grid, problem_of


@pytest.mark.parametrize(
    ("path", "body", "lines"),
    [("/v1/fits", {"chip": grid()}, 2), ("/v1/plates", {"panels": {"A": grid(), "B": grid()}}, 4)],
)
def test_the_three_views(client, path, body, lines):
    job = client.post(path, json=body | {"metadata": {"sample": "<b>ø"}}).headers["location"]
    page = client.get(f"{job}/report.html", headers=WAIT)
    assert page.headers["content-type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "&lt;b&gt;ø" in page.text
    assert Image.open(io.BytesIO(client.get(f"{job}/map.png").content)).format == "PNG"
    table = client.get(f"{job}/result.csv")
    assert table.headers["content-disposition"].startswith("attachment")
    assert len(list(csv.DictReader(io.StringIO(table.text)))) == lines


def test_a_job_without_a_fit_has_no_report(ann):
    job = ann.post("/v1/fits", json={"chip": grid()}).headers["location"]
    problem_of(ann.get(f"{job}/map.png"), 409, "not_finished")
    ann.post(f"{job}/cancel")
    problem_of(ann.get(f"{job}/map.png"), 409, "no_result")
    simulation = {"draws": 9, "distinct": 8, "sizes": {"min": 9, "max": 20}}
    job = ann.post("/v1/richness/simulations", json=simulation).headers["location"]
    problem_of(ann.get(f"{job}/report.html"), 404, "no_report")
