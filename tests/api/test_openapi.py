import json
import re
import subprocess
import sys
from pathlib import Path

from tests.api.calls import WAIT
from tests.processes import start_service

DOCUMENT = json.loads(Path(__file__).parents[2].joinpath("docs/openapi.json").read_text())


def test_the_committed_document_is_current(client):
    renew = "Run `python -m wellstat_api.openapi > docs/openapi.json`."
    assert client.get("/openapi.json").json() == DOCUMENT, renew


def test_every_reference_resolves():
    named = set(re.findall(r'"#/components/schemas/(.+?)"', json.dumps(DOCUMENT)))
    assert named == set(DOCUMENT["components"]["schemas"])


def test_every_json_body_has_an_example_that_works(client):
    tried = 0
    for path, operations in DOCUMENT["paths"].items():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        if "application/json" in content:
            name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
            for example in DOCUMENT["components"]["schemas"][name]["examples"]:
                answer = client.post(path, json=example, headers=WAIT)
                assert answer.is_success, (path, answer.text)
                assert answer.json().get("status", "succeeded") == "succeeded", answer.text
                tried += 1
    assert tried >= 7


def test_generated_requests_get_no_5xx_and_only_documented_answers(tmp_path):
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    # Its own service, since generated jobs may be long. No waiting, for the same reason.
    with start_service(tmp_path, max_wait_seconds=0, time_limit_seconds=1) as service:
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{service.url}/openapi.json", f"--checks={checks}", "--seed=1"]
        command += ["--phases=examples,fuzzing", "--max-examples=30", "--generation-database=none"]
        command += ["--suppress-health-check=all", "--request-timeout=120"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout[-5000:] + run.stderr
        assert len(service.events("request")) > 150
        assert not service.events("fault")


def test_the_interactive_docs_work_with_no_other_host(browser, service):
    elsewhere = []

    def only_the_service(route):
        if route.request.url.startswith(f"{service.url}/"):
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.route("**/*", only_the_service)
        page.goto(f"{service.url}/docs")
        page.click('[data-path="/v1/fits"]')
        page.click("text=Try it out")
        with page.expect_response("**/v1/fits") as answer:
            page.click("button.execute")
        assert answer.value.status == 202
    assert not elsewhere
