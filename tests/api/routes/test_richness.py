import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.api.calls import JSON, WAIT, problem_of, result_of
from tests.core.richness.reference import SPIDERS
from wellstat.richness.estimate import estimate_richness
from wellstat.richness.schema import RichnessRequest
from wellstat.richness.simulation import simulate_likelihood
from wellstat.richness.simulation_schema import SimulationRequest
from wellstat_api.cli import main

SAMPLES = {
    "pair": {"draws": 90, "distinct": 88, "curve_points": 20, "at_least": 1000},
    "beyond floats": {"draws": 357_087_883, "distinct": 357_087_881, "prior": {"max": 1e20}},
    "no repeats": {"draws": 90, "distinct": 90},
    "frequencies": {"frequency_counts": SPIDERS},
    "many counts": {"counts": [1, 1, 2, 7] * 100_000},
}
GRID = {"draws": 90, "distinct": 88, "sizes": {"min": 90, "max": 20000, "step": 50}}


def expected(name):
    return estimate_richness(RichnessRequest(**SAMPLES[name])).model_dump(mode="json")


@pytest.mark.parametrize("name", SAMPLES)
def test_answers_as_the_library_does(client, name):
    assert client.post("/v1/richness", json=SAMPLES[name]).json() == expected(name)


def test_a_batch_answers_by_name_in_order(client):
    answers = client.post("/v1/richness/batch", json={"samples": SAMPLES}).json()["samples"]
    assert list(answers.items()) == [(name, expected(name)) for name in SAMPLES]


def test_a_batch_names_its_bad_sample(client):
    samples = {"A1": SAMPLES["pair"], "A2": {"draws": 9, "distinct": 10}}
    answer = client.post("/v1/richness/batch", json={"samples": samples})
    assert problem_of(answer, 422, "invalid_input")["errors"][0]["field"] == "samples.A2"


def test_plans(client):
    answer = client.post("/v1/richness/plan", json={"kinds": 6, "certainty_of_all": 0.95})
    assert answer.json()["draws_to_see_all"] == 27


def test_a_simulation_is_a_job(client):
    answer = client.post(
        "/v1/richness/simulations", json=GRID | {"metadata": {"a": "b"}}, headers=WAIT
    )
    assert result_of(answer) == simulate_likelihood(SimulationRequest(**GRID)).model_dump(
        mode="json"
    )
    assert answer.json()["metadata"] == {"a": "b"}


@pytest.mark.parametrize(
    ("path", "body", "status", "mend"),
    [
        ("", {"draws": 90, "distinct": 88, "levle": 0.9}, 422, "levle"),
        ("", {"draws": 90, "distinct": 89, "prior": {"kind": "uniform"}}, 422, "a max"),
        ("", {"counts": [1] * 1_000_001}, 413, "frequency_counts"),
        ("/plan", {"draws": 90, "distinct": 88}, 422, "more_draws"),
        ("/batch", {"samples": dict.fromkeys(range(2001), SAMPLES["pair"])}, 422, "2000"),
        ("/simulations", GRID | {"runs": 10**7}, 413, "lower runs"),
    ],
)
def test_refusals_name_the_mend(client, path, body, status, mend):
    answer = client.post(f"/v1/richness{path}", json=body)
    code = "too_large" if status == 413 else "invalid_input"
    assert mend in problem_of(answer, status, code)["detail"]


def shows(shown, real):
    if isinstance(shown, dict):
        return all(shows(value, real[name]) for name, value in shown.items())
    return real == (pytest.approx(shown, rel=1e-4) if isinstance(shown, float) else shown)


def test_the_manuals_examples_are_real(client):
    page = (Path(__file__).parents[3] / "docs/richness.md").read_text()
    calls = re.findall(r"`POST (\S+)`\n\n```json\n(.*)\n(.*)\n```", page)
    assert len(calls) == page.count("```json")
    for path, request, shown in calls:
        answer = client.post(path, content=request, headers=JSON | WAIT)
        assert shows(json.loads(shown), answer.json()), answer.text[:1000]

    [(line, printed)] = re.findall(r"```console\n\$ wellstat (.*?)\n(.*?)```", page, re.DOTALL)
    assert CliRunner().invoke(main, line).stdout == printed
    exec(*re.findall(r"```python\n(.*?)```", page, re.DOTALL))
