"""Draw lasso-path.png: uv run python docs/images/lasso_path.py"""

from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_diabetes

import shrinkpath as sp

model = sp.Lasso().fit(load_diabetes(as_frame=True, scaled=False).frame, "target")
figure = Figure(figsize=(9.5, 3.7), layout="constrained")
for kind, ax in zip(("path", "cv"), figure.subplots(1, 2), strict=True):
    model.plot(kind, ax=ax)

target = Path(__file__).with_name("lasso-path.png")
figure.savefig(target, dpi=130)
Image.open(target).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(target)
