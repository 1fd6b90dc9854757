"""Print the errors and times of `Additive` beside ridge, boosting, EBM and mgcv, in Markdown.

    uv run python benchmarks/additive.py [PATTERN] [--alone]

An error is the root mean square over five shuffled folds. A time is that of one fold's fit, from
the frame on: the quickest of the five. Each contestant has its own process and may use all cores.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from datasets import SHARED
from run import ENVIRONMENT, HERE, duration
from sklearn.model_selection import KFold

FOLDS = 5
SECONDS = {"EBM": 110, "mgcv": 25}
"""For all folds of one table. The others get a minute."""
# EBM takes minutes on more rows.
MOST_EBM_ROWS = 1000


class Table(NamedTuple):
    file: str
    response: str
    left_out: tuple[str, ...] = ()
    log: bool = False


TABLES = {
    "auto": Table("auto.csv", "mpg", ("name",)),
    "bikeshare": Table("bikeshare.csv.gz", "bikers", ("casual", "registered")),
    "credit": Table("credit.csv", "Balance"),
    "hitters": Table("hitters.csv", "Salary", ("Player",), log=True),
    "ames": Table("ames.csv", "SalePrice", ("Order", "PID"), log=True),
    "cps1988": Table("cps1988.csv.gz", "wage", log=True),
    "wage": Table("wage.csv", "wage", log=True),
    "diabetes": Table("diabetes.csv", "y"),
}
OURS, PEERS = ("Ridge", "Additive", "With pairs"), ("Boosting", "EBM", "mgcv")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression on the table")
    parser.add_argument("--alone", action="store_true", help="run no peers")
    parser.add_argument("--contestant", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        contend(*arguments.contestant)
        return
    if not SHARED.is_dir():
        parser.error("it needs the tables in ../shared/data")
    names = OURS if arguments.alone else OURS + PEERS
    if not arguments.alone:
        subprocess.run([HERE / "install-peers.sh", "ebm", "older-r"], check=True)
    results = {
        label: compete(label, table, names)
        for label, table in TABLES.items()
        if re.search(arguments.pattern, label)
    }
    for title, cell in (("Error", error_cell), ("Time", time_cell)):
        print(f"| {title} | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
        for label, found in results.items():
            print(f"| {label} | {' | '.join(cell(found, name) for name in names)} |")
        print()


def error_cell(found, name):
    return f"{found[name]['error']:#.4g}" if "error" in found.get(name, ()) else ""


def time_cell(found, name):
    if name not in found:
        return ""
    ratio = found[name]["seconds"] / found["With pairs"]["seconds"]
    return duration(found[name]) + (f" ({ratio:,.1f}x)" if name in PEERS else "")


def compete(label, table, names):
    frame = pd.read_csv(SHARED / table.file, keep_default_na=False, na_values=["NA"])
    frame = frame.dropna(subset=table.response).drop(columns=list(table.left_out))
    y = frame.pop(table.response).to_numpy(float)
    y, fold = np.log(y) if table.log else y, np.empty(len(y), dtype=int)
    for number, (_, test) in enumerate(KFold(FOLDS, shuffle=True, random_state=0).split(y)):
        fold[test] = number
    frame.columns = [f"x{position}" for position in range(frame.shape[1])]
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/rows.csv"
        frame.assign(y=y, fold=fold).to_csv(file, index=False, na_rep="NA")
        for name in names:
            if name == "EBM" and len(y) > MOST_EBM_ROWS:
                continue
            print(f"{label}: {name}", file=sys.stderr)
            python = HERE / ".peers/ebm/bin/python" if name in PEERS else sys.executable
            command = [python, Path(__file__), "--contestant", name, file]
            if name == "mgcv":
                command = [HERE / ".peers/older-r/bin/Rscript", HERE / "additive.R", file]
            found[name] = measure(command, len(y), SECONDS.get(name, 60))
    return found


def measure(command, n_rows, limit):
    """From the line that the command prints for each fold. An error needs all of them."""
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        try:
            process.wait(limit)
        except subprocess.TimeoutExpired:
            pass
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its workers too
        output = process.stdout.read()
    if process.returncode > 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    folds = [json.loads(line) for line in output.splitlines() if line.startswith(b'{"seconds"')]
    if not folds:
        return {"seconds": limit, "unfinished": True}
    figures = {"seconds": min(fold["seconds"] for fold in folds)}
    if len(folds) == FOLDS:
        figures["error"] = (sum(fold["squares"] for fold in folds) / n_rows) ** 0.5
    return figures


def contend(name, file):
    frame = pd.read_csv(file, keep_default_na=False, na_values=["NA"])
    y, fold = frame.pop("y").to_numpy(), frame.pop("fold").to_numpy()
    frame = frame.astype({c: "category" for c in frame if frame[c].dtype.kind not in "if"})
    warnings.simplefilter("ignore")  # of levels that a training set lacks
    for number in range(FOLDS):
        model, train, test = make(name), frame[fold != number], fold == number
        start = time.perf_counter()
        model.fit(train, y[~test])
        seconds = time.perf_counter() - start
        squares = float(((model.predict(frame[test]) - y[test]) ** 2).sum())
        print(json.dumps({"seconds": seconds, "squares": squares}), flush=True)


def make(name):
    if name == "Boosting":
        from sklearn.ensemble import HistGradientBoostingRegressor

        return HistGradientBoostingRegressor(
            learning_rate=0.05,
            max_leaf_nodes=16,
            min_samples_leaf=10,
            max_iter=1000,
            early_stopping=True,
            n_iter_no_change=30,
            random_state=0,
        )
    if name == "EBM":
        from interpret.glassbox import ExplainableBoostingRegressor

        return ExplainableBoostingRegressor(outer_bags=8, n_jobs=-1, random_state=0)
    import shrinkpath as sp
    from shrinkpath.estimators.additive import Additive

    if name == "Ridge":
        return sp.Ridge(missing="impute")
    return Additive(pairs=name == "With pairs", missing="impute")


if __name__ == "__main__":
    main()
