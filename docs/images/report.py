"""Draws report.png: `uv run python docs/images/report.py`, with chromium on the PATH."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

import shrinkpath as sp

# The picture shows the answer and what drives it, so the parts between them are hidden.
STYLE = "nav, #accuracy, .back, #drivers .card:nth-child(n + 3) { display: none }"
DISTRICTS = {"Harbour": 0.3, "Old town": 0.2, "Park": 0.08, "Station": 0, "Mill": -0.15}

rng, n = np.random.default_rng(0), 2000
area, age = rng.lognormal(4.7, 0.2, n).round(), rng.integers(120, size=n)
district = rng.choice(list(DISTRICTS), n, p=[0.1, 0.15, 0.2, 0.35, 0.2])
signal = 0.5 * np.log(area) + ((age - 70) / 85) ** 2 + [DISTRICTS[name] for name in district]
price = (22_000 * np.exp(signal + rng.normal(0, 0.08, n))).round(-2)
frame = pl.DataFrame({"area": area, "age": age, "district": district, "price": price})

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    report = Path(folder) / "report.html"
    sp.compare(frame, "price", ["least-squares", "lasso", "additive"], log_target=True).report(
        report
    )
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 900, "height": 600}, bypass_csp=True, offline=True)
    page.goto(report.as_uri())
    page.add_style_tag(content=STYLE)
    cards = page.locator("#drivers .grid").first.bounding_box()
    clip = {"x": 0, "y": 0, "width": 900, "height": cards["y"] + cards["height"]}
    page.screenshot(path=Path(__file__).with_suffix(".png"), full_page=True, clip=clip)
