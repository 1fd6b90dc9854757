"""The report, as a real browser shows it."""

import base64
import dataclasses
import os
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import confusion_matrix, roc_auc_score
from truth import problem

import shrinkpath as sp

MARKUP = "<b id=x>$a_$</b>&amp;"
SCRIPT = '"><script>console.error("ran")</script><img src="absent.png">'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PHONE = 390
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
METHODS = ["least-squares", "forward-stepwise", "ridge", "lasso", "lar", "pcr", "pls", "stepwise"]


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
def houses():
    """Prices in the hundreds of millions, with 40 districts and one house that is far off."""
    rng, n = np.random.default_rng(0), 400
    frame = pd.DataFrame({"area": rng.uniform(50, 250, n), "age": rng.integers(60, size=n)})
    district = rng.permutation(np.arange(n) % 50) % 40
    frame["Neighborhood"] = [f"Northridge{k}" for k in district]
    frame["price"] = 1e8 * np.exp(frame.area / 200 + district / 50 + rng.normal(0, 0.05, n))
    frame.loc[17, "area"] = 600
    return frame


@pytest.fixture(scope="module")
def priced(houses):
    return sp.compare(houses, "price", METHODS, log_target=True, cv=4)


@pytest.fixture(scope="module")
def prices(priced, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "prices.html"
    priced.report(path)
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
    size = {"width": PHONE, "height": 844}
    page = browser.new_page(viewport=size, bypass_csp=True, offline=True)
    page.complaints, page.requests_made = [], []
    page.on("console", lambda message: page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    page.on("request", lambda request: page.requests_made.append(request.url))
    yield page
    page.close()


def unfolded(page, path):
    page.goto(path.as_uri())
    page.evaluate(UNFOLD)
    return page


def rows_of(table):
    return table.evaluate(
        "t => [...t.tBodies[0].rows].map(r => [...r.cells].map(c => c.innerText))"
    )


def number(text):
    return float(re.sub("[^-.0-9]", "", text.replace("\N{MINUS SIGN}", "-")))


def drawing(source):
    return ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))


def assert_sound(page, path):
    unfolded(page, path)
    assert page.complaints == []
    assert [url for url in page.requests_made if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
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
    assert "sp.PLS(n_components=2).fit(X, y)" in page.inner_text("#details")
    assert page.locator("img[alt*='scores']").count() == 1


def test_the_questions_come_in_order_and_details_are_folded(page, report, result):
    page.goto(report.as_uri())
    assert page.locator("h2").all_inner_texts() == [
        "1. What should I use, and how far off will it be?",
        "2. Is it any good?",
        "3. What drives it?",
        "4. Where does it fail?",
        "5. What was done to the data?",
        "6. How did the methods compare?",
        "7. Details",
    ]
    assert result.checks
    assert all(check.message in page.inner_text("#answer") for check in result.checks)
    assert all(note in page.inner_text("#data") for note in result.notes)
    assert result.call not in page.inner_text("#details")
    assert result.call in unfolded(page, report).inner_text("#details")


def test_the_first_screen_gives_the_miss_in_the_responses_units(page, prices, priced):
    page.goto(prices.as_uri())
    actual, predicted = np.exp(priced.residuals.observed), np.exp(priced.residuals.predicted)
    misses = np.abs(actual - predicted)
    expected = np.median(misses), 100 * np.median(misses / actual), np.quantile(misses, 0.9)
    shown = page.locator(".tiles strong").all_inner_texts()
    np.testing.assert_allclose([*map(number, shown)], expected, rtol=0.03)
    box = page.locator(".tiles").bounding_box()
    assert box["y"] + box["height"] < 844


def test_each_of_several_responses_has_its_own_miss(page, houses, tmp_path):
    result = sp.compare(houses, ["price", "age"], ["ridge"], cv=3)
    result.report(tmp_path / "two.html")
    rows = rows_of(unfolded(page, tmp_path / "two.html").locator("#answer table"))
    misses = np.median(np.abs(result.residuals.observed - result.residuals.predicted), axis=0)
    assert [row[0] for row in rows] == ["price", "age"]
    np.testing.assert_allclose([number(row[1]) for row in rows], misses, rtol=0.03)


def test_every_level_is_given_in_percent_against_a_named_base(page, prices, priced, houses):
    card = unfolded(page, prices).locator(".card:has(h3:has-text('Neighborhood'))")
    rows = [row for table in card.locator("table").all() for row in rows_of(table)]
    (base,) = (row[0] for row in rows if row[1] == "base")
    assert f"against {base!r}" in card.inner_text()
    assert {row[0]: int(row[2]) for row in rows} == houses.Neighborhood.value_counts().to_dict()
    at = {row[0]: priced.best().predict(houses[:1].assign(Neighborhood=row[0]))[0] for row in rows}
    for level, effect, _ in (row for row in rows if row[0] != base):
        assert number(effect) == pytest.approx(100 * (at[level] / at[base] - 1), abs=0.051)


def test_the_worst_row_is_in_original_units_with_what_is_unusual(page, prices, houses):
    page.goto(prices.as_uri())
    first, remark, *_ = rows_of(page.locator("#failures table"))
    assert first[0] == "17" and number(first[1]) == round(houses.price[17])
    assert remark == ["Unusual: area is 600 (very high)."]


def test_a_common_extreme_is_not_called_unusual(page, houses, tmp_path):
    frame = houses.assign(area=houses.area.where(houses.index % 2 == 0, 0))
    sp.Ridge(1.0).fit(frame, "price").report(tmp_path / "r.html", frame, "price")
    text = unfolded(page, tmp_path / "r.html").inner_text("#failures")
    assert "area is 0" in text and "area is 0 (" not in text


def test_the_worst_rows_are_set_against_normal_errors(page, report):
    squares = np.sort(np.random.default_rng(0).standard_normal(800_000) ** 2)
    usual = squares[-100_000:].sum() / squares.sum()  # 10 rows of 80
    page.goto(report.as_uri())
    assert f"expect about {usual:.0%}" in page.inner_text("#failures")


def test_errors_are_drawn_in_order_of_time(page, houses, tmp_path):
    frame = houses.assign(when=np.random.default_rng(1).permutation(len(houses)))
    sp.compare(frame, "price", ["ridge"], time="when", cv=3).report(tmp_path / "r.html")
    image = unfolded(page, tmp_path / "r.html").locator("img[alt='Errors in order']")
    assert "Rows in order of when" in drawing(image.get_attribute("src")).itertext()


def test_the_chosen_method_leads_and_an_odd_ranking_is_explained(page, frame, tmp_path):
    result = sp.compare(frame, SCRIPT, ["least-squares", "ridge", "lasso"], cv=3)
    errors = np.array([[90, 1, 1.1, 0.5], [90, 2, 2.1, 3.5], [90, 3, 3.1, 2.9]])
    dataclasses.replace(result, fold_errors=errors, best_method="lasso").report(tmp_path / "r.html")
    rows = rows_of(unfolded(page, tmp_path / "r.html").locator("#methods table"))
    assert [row[:2] for row in rows[:3]] == [
        ["lasso", "chosen"],
        ["least-squares", "tied"],
        ["ridge", "worse"],
    ]
    assert "error of least-squares was 7% lower" in page.inner_text("#answer")
    assert "ridge has a lower error than lasso" in page.inner_text("#methods")


def test_every_link_leads_to_its_place(page, prices):
    page.goto(prices.as_uri())
    links = page.locator("a").all()
    assert len(links) > 14
    for link in links:
        text, target = link.inner_text(), page.locator(link.get_attribute("href"))
        link.click()
        assert -1 < target.bounding_box()["y"] < 844
        assert text.startswith("Back") or text in target.locator("h2, h3").first.inner_text()


@pytest.mark.parametrize("name", ["prices", "report"])
def test_no_text_is_under_eleven_pixels_on_a_phone(page, name, request):
    unfolded(page, request.getfixturevalue(name))
    sizes = page.evaluate(
        "[...document.querySelectorAll('*')].map(e => parseFloat(getComputedStyle(e).fontSize))"
    )
    for source, width in page.evaluate("[...document.images].map(i => [i.src, i.width])"):
        image = drawing(source)
        scale = width / float(image.get("viewBox").split()[2])
        styles = (text.get("style") for text in image.findall(".//{*}text"))
        sizes += [scale * float(re.search(r"([\d.]+)px", style)[1]) for style in styles]
    assert min(sizes) >= 11


def test_no_label_falls_outside_its_plot(page, prices, report):
    outside = """svg => {
        const frame = svg.getBoundingClientRect();
        return [...svg.querySelectorAll('text')].filter(text => {
            const box = text.getBoundingClientRect();
            return box.left < frame.left - 2 || box.right > frame.right + 2
                || box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
        }).map(text => text.textContent);
    }"""
    for path in (prices, report):
        for source in unfolded(page, path).evaluate("[...document.images].map(i => i.src)"):
            page.set_content(base64.b64decode(source.partition(",")[2]).decode())
            assert page.locator("svg").first.evaluate(outside) == []


@pytest.mark.parametrize("paper_mm", [210, 215.9], ids=["A4", "Letter"])
@pytest.mark.parametrize("name", ["prices", "report"])
def test_every_column_survives_printing(page, name, paper_mm, request):
    width = int((paper_mm - 2 * 15) * 96 / 25.4)
    page.set_viewport_size({"width": width, "height": 1000})
    page.emulate_media(media="print")
    unfolded(page, request.getfixturevalue(name))
    edges = page.evaluate(
        "[...document.querySelectorAll('th, td, img')].map(e => e.getBoundingClientRect().right)"
    )
    assert max(edges) <= width
    if name == "prices":
        side_by_side = page.locator("details:has(> summary:text('side by side')) th:visible")
        assert set(METHODS) <= set(side_by_side.all_inner_texts())


def test_numbers_are_plain_and_names_are_whole(page, prices):
    text = unfolded(page, prices).inner_text("main")
    assert not re.search(r"\de\+\d|[-\N{MINUS SIGN}]0\.0+(?![\d.])", text)
    broken = """() => {
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
        while (walker.nextNode())
            for (const word of walker.currentNode.data.matchAll(/[A-Za-z0-9]{6,}/g)) {
                const range = new Range();
                range.setStart(walker.currentNode, word.index);
                range.setEnd(walker.currentNode, word.index + word[0].length);
                if (range.getClientRects().length > 1) found.push(word[0]);
            }
        return found;
    }"""
    assert page.evaluate(broken) == []


def test_names_are_text_inside_the_plots(page, report):
    page.goto(report.as_uri())
    source = page.locator("img[alt^='Coefficient path']").first.get_attribute("src")
    assert {MARKUP, "面积"} <= {text.text for text in drawing(source).findall(".//{*}text")}


@pytest.mark.parametrize(
    ("name", "message"), [("absent/report.html", "there is no folder"), ("report.PDF", "web page")]
)
def test_a_wrong_destination_is_refused(result, tmp_path, name, message):
    with pytest.raises(ValueError, match=message):
        result.report(tmp_path / name)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("count", [2, 3])
def test_classes_get_calibration_a_roc_curve_and_a_confusion_table(page, houses, count, tmp_path):
    labels = pd.qcut(houses.price, count, [MARKUP, "dear", "top"][:count]).astype(str)
    frame = houses.drop(columns="Neighborhood").assign(price=labels)
    model = sp.Ridge(1.0, family="binomial" if count == 2 else "multinomial").fit(frame, "price")
    model.report(tmp_path / "r.html", frame, "price")
    unfolded(page, tmp_path / "r.html")
    assert page.locator("img[alt='Calibration'], img[alt='ROC curve']").count() == 2
    rows = rows_of(page.locator("#accuracy table"))
    expected = confusion_matrix(labels, model.predict(frame), labels=model.classes_)
    assert [[int(cell) for cell in row[2:]] for row in rows] == expected.tolist()
    chances = model.predict_proba(frame)
    area = roc_auc_score(labels, chances[:, 1] if count == 2 else chances, multi_class="ovr")
    assert f"area under it is {area:.3f}" in page.inner_text("#accuracy")
    own = chances[range(len(frame)), model.classes_.searchsorted(labels)]
    assert rows_of(page.locator("#failures table"))[0][0] == str(own.argmin())
    assert page.locator("b, #x").count() == 0


def test_rare_counts_are_judged_by_groups_and_effects_are_in_percent(page, tmp_path):
    rng, n = np.random.default_rng(0), 3000
    frame = pd.DataFrame({"young": rng.integers(2, size=n), "years": rng.uniform(0.1, 1, n)})
    frame["claims"] = rng.poisson(frame.years * 0.2 * (1 + frame.young))
    model = sp.Ridge(1.0, family="poisson").fit(frame, "claims", exposure="years")
    model.report(tmp_path / "r.html", frame, "claims")
    unfolded(page, tmp_path / "r.html")
    mean = number(page.locator(".tiles strong").first.inner_text())
    assert mean == pytest.approx(model.predict(frame).mean(), rel=0.005)
    assert f"raises claims by {np.expm1(model.coef_[0]):.1%}" in page.inner_text("#drivers")
    assert "in proportion to 'years'" in page.inner_text("#data")
    assert page.locator("#accuracy img").get_attribute("alt") == "Calibration"


def test_one_odd_row_does_not_put_its_input_first(page, houses, tmp_path):
    frame = houses.assign(roof=np.where(houses.index == 3, "clay", "tile"))
    frame.loc[3, "price"] *= 50
    model = sp.LeastSquares().fit(frame, "price")
    assert model.importance()["input"][0] == "roof"
    model.report(tmp_path / "r.html")
    ranked = rows_of(unfolded(page, tmp_path / "r.html").locator("#drivers table").first)
    assert len(ranked) == 4 and ranked[-1][0] == "roof"


def test_a_comparison_of_classes_gives_its_held_out_scores(page, houses, tmp_path):
    frame = houses.assign(price=np.where(houses.price > houses.price.median(), "dear", "cheap"))
    result = sp.compare(frame, "price", ["ridge"], cv=3)
    result.report(tmp_path / "r.html")
    shown = unfolded(page, tmp_path / "r.html").locator(".tiles strong").all_inner_texts()
    scores = result.class_scores["ridge"]
    expected = 100 * scores.accuracy, 50, 100 * scores.auc
    np.testing.assert_allclose([*map(number, shown)], expected, atol=0.3)
    slope = result.best().coef_[0]
    assert f"extra 10 multiplies the odds of 'dear' by {np.exp(10 * slope):.3g}" in page.inner_text(
        "#drivers"
    )
