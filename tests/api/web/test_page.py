"""The page at `/`, in headless Chromium against a real service."""

from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from tests.processes import start_service, until
from wellstat_api.cli import main

KEY = "a-key-for-this-test"

expect.set_options(timeout=60_000)


@pytest.fixture
def blank(browser):
    """A tab in which no script may fail, break the page's policy or call another host."""
    faults = []
    page = browser.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    own = ("http://127.0.0.1", "data:", "blob:")
    page.on("request", lambda call: call.url.startswith(own) or faults.append(call.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def page(blank, service):
    blank.goto(service.url)
    return blank


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def report(page):
    return page.frame_locator("#report").locator("body")


def saved(page, button):
    with page.expect_download() as download:
        press(page, button)
    return Path(download.value.path()).read_bytes()


def test_the_sample_ends_in_a_report_that_survives_a_reload(page):
    press(page, "Try a synthetic sample")
    expect(report(page)).to_contain_text("Synthetic, with a true rate of 2%")
    expect(report(page).locator(".verdict .badge")).to_have_text("fail")
    assert report(page).locator(".map").evaluate("map => map.decode().then(() => map.naturalWidth)")
    page.reload()
    expect(report(page)).to_contain_text("Copies per µL")
    assert saved(page, "Save the map").startswith(b"\x89PNG")


def test_a_dropped_file_with_a_lattice_picked_from_the_pictures(page, tmp_path):
    path = tmp_path / "chip.csv"
    CliRunner().invoke(main, ["simulate", "--lattice", "hex-odd-columns", "-o", path])
    transfer = page.evaluate_handle(
        """text => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], "<b>run.csv"));
            return transfer;
        }""",
        path.read_text(),
    )
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})
    expect(page.locator("#chosen")).to_have_text("<b>run.csv")
    press(page, "Fit")
    expect(page.locator("#fit-problem")).to_contain_text("Pick the picture")

    assert page.locator(".lattices img").evaluate_all("all => all.every(i => i.naturalWidth)")
    page.get_by_label("First column high").check()
    page.get_by_label("Well volume").fill("0,755")
    for unclear in ("1,000", "1.000", "1:10"):
        page.get_by_label("Dilution").fill(unclear)
        press(page, "Fit")
        expect(page.locator("#fit-problem")).to_contain_text("10 for 1:10")

    page.get_by_text("More options").click()
    page.get_by_label("Highest rate").fill("1.7 %")
    page.get_by_label("Dilution").fill("2,5")
    press(page, "Fit")
    for text in ("<b>run.csv", "hex-odd-columns", "0.755 nL", "2.5×", "1.7%"):
        expect(report(page)).to_contain_text(text)


def test_a_plate_is_recognised(page):
    lines = (f"{p},{r},{c},{int(r == c)}" for p in "AB" for r in range(20) for c in range(20))
    table = "\n".join(["panel,row,column,FAM", *lines]).encode()
    page.get_by_label("File", exact=True).set_input_files(
        {"name": "plate.csv", "mimeType": "text/csv", "buffer": table}
    )
    page.get_by_label("Square").check()
    press(page, "Fit")
    expect(report(page)).to_contain_text("Leaks, panel by panel")


def test_a_long_job_shows_progress_and_can_be_canceled(page, service):
    chip = httpx.post(f"{service.url}/v1/chips/simulate", json={}).json()["chip"]
    body = {"chip": chip, "method": "abc", "abc": {"simulations": 2_000_000}}
    job = httpx.post(f"{service.url}/v1/fits", json=body).json()
    page.goto(f"{service.url}/?job={job['id']}")
    until(lambda: page.locator("#progress").evaluate("bar => bar.position > 0"))
    press(page, "Cancel")
    expect(page.locator("#fit-problem")).to_have_text("The fit was canceled.")


@pytest.mark.parametrize(
    ("draws", "distinct", "words", "has_curve"),
    [
        ("90", "88", "best explains the sample is 1,973", True),
        ("357,087,883", "357,087,881", "holds about", True),
        ("1.000", "990", "holds about", True),
        ("90", "90", "number at least", True),
        ("100000", "5", "exactly 5", False),
    ],
)
def test_two_numbers_give_the_posterior(page, draws, distinct, words, has_curve):
    page.get_by_label("Draws").fill(draws)
    page.get_by_label("Distinct").fill(distinct)
    press(page, "Estimate")
    expect(page.locator("#answer")).to_contain_text(words)
    assert page.locator("#curve .density").is_visible() == has_curve
    assert "NaN" not in page.locator("#posterior").inner_html()


def test_a_known_maximum_bounds_the_interval(page):
    page.get_by_label("Most it can hold").fill("1,536")
    press(page, "Estimate")
    expect(page.locator("#answer")).to_contain_text("best explains the sample is 1,536")


def test_impossible_numbers_are_explained(page):
    page.get_by_label("Distinct").fill("91")
    press(page, "Estimate")
    expect(page.locator("#richness-problem")).to_contain_text("cannot exceed draws")
    expect(page.locator("#locked")).to_be_hidden()


def test_a_service_with_keys_asks_for_one(blank, tmp_path):
    with start_service(tmp_path, api_keys=KEY) as service:
        blank.goto(service.url)
        blank.get_by_label("API key").fill("wrong")
        press(blank, "Try a synthetic sample")
        expect(blank.locator("#fit-problem")).to_contain_text("valid API key")
        blank.get_by_label("API key").fill(KEY)
        press(blank, "Try a synthetic sample")
        expect(report(blank)).to_contain_text("Copies per µL")
        assert saved(blank, "Save the CSV").startswith(b"file,panel,channel")
