"""The report, as a real browser shows it."""

import base64
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from truth import problem

import shrinkpath as sp

MARKUP = "<b id=x>$a_$</b>&amp;"
SCRIPT = '"><script>console.error("ran")</script><img src="absent.png">'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def frame():
    X, y = problem("summaries")
    y[41] += 30
    frame = pd.DataFrame(X[:, :4], columns=[MARKUP, "w" * 200, "面积", "{{ 7 * 7 }}"])
    return frame.assign(**{SCRIPT: y, "kind": np.tile([SCRIPT, "plain"], 40)})


@pytest.fixture(scope="module")
def result(frame):
    return sp.compare(frame, SCRIPT, {MARKUP: "lasso", "subset": "best-subset"})


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    result.report(path)
    return path


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("SHRINKPATH_NO_SKIPS") else pytest.skip
        stop("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A phone. The page's own policy is off, so that it cannot hide a fault in the escaping."""
    page = browser.new_page(viewport={"width": 360, "height": 740}, bypass_csp=True, offline=True)
    page.complaints, page.requests_made = [], []
    page.on("console", lambda message: page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("request", lambda request: page.requests_made.append(request.url))
    yield page
    page.close()


def assert_sound(page, path):
    page.goto(path.as_uri())
    assert page.complaints == []
    assert [url for url in page.requests_made if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
    assert page.locator("script, b, #x").count() == 0
    assert SCRIPT in page.title()
    assert {MARKUP, "{{ 7 * 7 }}", "面积"} <= set(page.locator("td").all_inner_texts())


def test_a_comparison_is_self_contained_fits_a_phone_and_shows_markup_as_text(page, report):
    assert_sound(page, report)


def test_so_does_one_model(page, frame, tmp_path):
    path = tmp_path / "model.html"
    sp.PLS(2).fit(frame, SCRIPT).report(path, frame, SCRIPT)
    assert_sound(page, path)
    assert "sp.PLS(n_components=2).fit(X, y)" in page.inner_text("pre")
    assert page.locator("img[alt*='scores']").count() == 1


def test_the_verdict_leads_and_the_sections_follow_in_order(page, report, result):
    page.goto(report.as_uri())
    assert page.locator("p").first.inner_text() == result.verdict()[0]
    assert page.locator("h2").all_inner_texts() == [
        "What was done to the data",
        "How the methods compare",
        f"The chosen model: {result.best_method}",
        "The rows that dominate the error",
        "Coefficients side by side",
        "Each method",
        "To reproduce this",
    ]
    assert page.locator("h3").all_inner_texts() == [MARKUP, "subset"]
    assert page.locator("li").all_inner_texts() == result.notes
    assert page.locator("section:has-text('dominate') td").first.inner_text() == "41"
    assert result.call in page.inner_text("pre")


def test_names_are_text_inside_the_plots(page, report):
    page.goto(report.as_uri())
    source = page.locator("img[alt^='Coefficient path']").get_attribute("src")
    image = ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))
    assert {MARKUP, "面积"} <= {text.text for text in image.findall(".//{*}text")}


def test_the_numbers_of_a_column_share_their_decimals(page, report, result):
    page.goto(report.as_uri())
    errors = page.locator("table").first.locator("td:nth-child(2)").all_inner_texts()
    assert len({len(text.partition(".")[2]) for text in errors}) == 1
    np.testing.assert_allclose(np.array(errors, float), result.columns()["error"], rtol=5e-3)


def test_the_worst_rows_are_set_against_normal_errors(page, report):
    squares = np.sort(np.random.default_rng(0).standard_normal(800_000) ** 2)
    usual = squares[-100_000:].sum() / squares.sum()  # 10 rows of 80
    page.goto(report.as_uri())
    assert f"expect about {usual:.0%}" in page.inner_text("section:has-text('dominate')")


def test_a_missing_folder_is_named(result, tmp_path):
    with pytest.raises(ValueError, match="there is no folder"):
        result.report(tmp_path / "absent" / "report.html")
