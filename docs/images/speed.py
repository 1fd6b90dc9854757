"""Draws speed.png from the table of jobs in ../speed.md."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib import pyplot as plt

HERE = Path(__file__).parent
ROW = re.compile(r"^\| ([^|]+) \|(?:[^|]+\|){3} ([\d.,]+)x \|", re.MULTILINE)

jobs = defaultdict(list)
for name, text in ROW.findall((HERE.parent / "speed.md").read_text("utf-8")):
    ratio = float(text.replace(",", ""))
    jobs[name.removesuffix(", other data")].append((ratio, ratio < 2))
names = sorted(jobs, key=lambda name: np.mean([np.log(ratio) for ratio, _ in jobs[name]]))
rows, ratios, short = np.array([(i, *run) for i, name in enumerate(names) for run in jobs[name]]).T

figure, ax = plt.subplots(figsize=(7.5, 1 + 0.19 * len(names)), layout="constrained")
ax.plot(
    ratios[short == 0], rows[short == 0], "o", color="#0072B2", ms=4, label="Twice as fast or more"
)
ax.plot(ratios[short == 1], rows[short == 1], "x", color="#D55E00", ms=5, label="Less")
ax.axvline(1, color="black", linewidth=0.8)
ax.axvline(2, color="grey", linewidth=0.8, linestyle="--")
ax.set(xscale="log", ylim=(-1, len(names)), xlabel="Times as fast as the fastest peer (log scale)")
ax.set_xticks(ticks := [0.1, 1, 2, 10, 100, 1000], [f"{tick:,g}" for tick in ticks])
ax.set_yticks(range(len(names)), names, fontsize=8)
ax.grid(axis="y", color="0.92")
ax.legend(loc="lower right", title="One mark per data set")
figure.savefig(HERE / "speed.png", dpi=110)
