"""Print the errors or times of `Additive` beside ridge, boosting, EBM and mgcv, in Markdown.

    uv run python benchmarks/additive.py [PATTERN] [--times] [--alone]

An error is the root mean square over five shuffled folds. A time is that of the first fold's fit,
from the frame on, after one to load the code. A quick fit is repeated, and the best time
counts. Each peer has its own process, and every contestant may use all cores.
"""

import argparse
import os
import re
import signal
import subprocess
import tempfile
import threading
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
# EBM's five fits would take too long on more rows, so there it is only timed.
MOST_EBM_ROWS = 1000
# A timed peer is stopped once it has taken this many seconds, and so many times as long as ours.
PATIENCE, AMPLE_RATIO = 2.0, 25
REPEAT_SECONDS = 0.4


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
    parser.add_argument("--times", action="store_true", help="print times instead of errors")
    parser.add_argument("--alone", action="store_true", help="run no peers")
    parser.add_argument("--contestant", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # of levels that a training set lacks
    if arguments.contestant:
        contend(*arguments.contestant, arguments.times)
        return
    if not SHARED.is_dir():
        parser.error("it needs the tables in ../shared/data")
    names = OURS if arguments.alone else OURS + PEERS
    if not arguments.alone:
        subprocess.run([HERE / "install-peers.sh", "ebm", "older-r"], check=True)
    title = "Time" if arguments.times else "Error"
    print(f"| {title} | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    with tempfile.TemporaryDirectory() as folder:
        for label, table in TABLES.items():
            if re.search(arguments.pattern, label):
                n_rows = write(table, file := f"{folder}/{label}.csv")
                cells = times(names, file) if arguments.times else errors(names, file, n_rows)
                print(f"| {label} | {' | '.join(cells)} |", flush=True)


def write(table, file):
    """The inputs, y and fold. Returns the number of rows."""
    frame = pd.read_csv(SHARED / table.file, keep_default_na=False, na_values=["NA"])
    frame = frame.dropna(subset=table.response).drop(columns=list(table.left_out))
    y = frame.pop(table.response).to_numpy(float)
    y, fold = np.log(y) if table.log else y, np.empty(len(y), dtype=int)
    for number, (_, test) in enumerate(KFold(FOLDS, shuffle=True, random_state=0).split(y)):
        fold[test] = number
    frame.columns = [f"x{position}" for position in range(frame.shape[1])]
    frame.assign(y=y, fold=fold).to_csv(file, index=False, na_rep="NA")
    return len(y)


def errors(names, file, n_rows):
    for name in names:
        if name == "EBM" and n_rows > MOST_EBM_ROWS:
            yield ""
        else:
            yield f"{error(name, file) if name in OURS else ask_peer(name, file):#.4g}"


def times(names, file):
    ours = {name: best_time(name, file, lambda: None) for name in OURS}
    yield from (duration({"seconds": seconds}) for seconds in ours.values())
    limit = max(PATIENCE, AMPLE_RATIO * ours["With pairs"])
    for name in names[len(OURS) :]:
        found = ask_peer(name, file, limit)
        seconds, over = (limit, "over ") if found is None else (found, "")
        yield f"{over}{duration({'seconds': seconds})} ({seconds / ours['With pairs']:,.1f}x)"


def ask_peer(name, file, limit=None):
    """Its error or, with a `limit`, its time. None if it was stopped at that many seconds."""
    command = [HERE / ".peers/ebm/bin/python", Path(__file__), "--contestant", name, file]
    if name == "mgcv":
        command = [HERE / ".peers/older-r/bin/Rscript", HERE / "additive.R", file]
    command += ["--times"] if limit else []
    options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, text=True, **options) as process:

        def stop():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # its workers too

        timer = threading.Timer(limit or 0, stop)
        try:
            for line in process.stdout:
                if line == "ready\n":
                    timer.start()
                elif line.startswith("result "):
                    return float(line.removeprefix("result "))
            if not limit or process.wait() != -signal.SIGKILL:
                raise subprocess.CalledProcessError(process.wait(), command)
            return None
        finally:
            timer.cancel()
            stop()


def contend(name, file, timed):
    found = (
        best_time(name, file, lambda: print("ready", flush=True)) if timed else error(name, file)
    )
    print(f"result {found}", flush=True)


def read(file):
    frame = pd.read_csv(file, keep_default_na=False, na_values=["NA"])
    y, fold = frame.pop("y").to_numpy(), frame.pop("fold").to_numpy()
    frame = frame.astype({c: "category" for c in frame if frame[c].dtype.kind not in "if"})
    return frame, y, fold


def error(name, file):
    frame, y, fold = read(file)
    predicted = np.empty(len(y))
    for test in (fold == number for number in range(FOLDS)):
        predicted[test] = make(name).fit(frame[~test], y[~test]).predict(frame[test])
    return float(np.sqrt(np.mean((predicted - y) ** 2)))


def best_time(name, file, announce):
    frame, y, fold = read(file)
    frame, y, model = frame[fold != 0], y[fold != 0], make(name)
    if name == "EBM":  # a whole fit is slow, and this is enough to start its workers
        model.set_params(max_rounds=1, interactions=0)
    model.fit(frame, y)
    announce()
    seconds = []
    while sum(seconds) < REPEAT_SECONDS:
        model, start = make(name), time.perf_counter()
        model.fit(frame, y)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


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

    if name == "Ridge":
        return sp.Ridge(missing="impute")
    return sp.Additive(pairs=name == "With pairs", missing="impute")


if __name__ == "__main__":
    main()
