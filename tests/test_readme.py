"""The README's examples, and the library's, give what the pages show."""

import json
import re
import shlex
import sys

import pytest

from tests.api.test_manual import ROOT, examples, run
from tests.processes import wellstat


def assert_shortened_from(shown, answer):
    if isinstance(shown, dict):
        for name, value in shown.items():
            assert_shortened_from(value, answer[name])
    elif isinstance(shown, list):
        for value, found in zip(shown, answer, strict=True):
            assert_shortened_from(value, found)
    elif isinstance(shown, float):
        assert shown == pytest.approx(float(f"{answer:.3g}"))
    else:
        assert shown == answer


def test_the_curl_examples(service):
    calls = [call for call in examples("../README.md", "sh") if call.startswith("curl")]
    for call, shown in zip(calls, examples("../README.md", "json"), strict=True):
        answer = run(["sh", "-c", call.replace("localhost:8000", service.url)])
        assert_shortened_from(json.loads(shown), json.loads(answer))


def test_the_commands_without_a_server(tmp_path):
    text = (ROOT / "README.md").read_text().replace("report.html", str(tmp_path / "report.html"))
    fit, richness = (
        run(wellstat(*shlex.split(words)))
        for words in re.findall(r"^python3 run.py ((?:fit|richness) .*)", text, re.MULTILINE)
    )
    summary = json.loads(examples("../README.md", "json")[1])["result"]["summary"]
    assert summary in " ".join(fit.split())
    assert summary in (tmp_path / "report.html").read_text()
    assert "1,836" in richness


def test_the_library_example():
    [program] = examples("contamination.md", "python")
    assert run([sys.executable, "-c", program]) == ""
