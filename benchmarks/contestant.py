"""Time one Python contestant, in a process of its own. Prints its figures as JSON."""

import json
import pickle
import sys
import time
import tracemalloc
import warnings
from pathlib import Path

from job import all_jobs

# The best of as many runs as fit in this time, but of two at least, the first being a warm-up.
SECONDS = 0.5


def main(key, name, folder):
    warnings.simplefilter("ignore")
    job = all_jobs()[key]
    X, y = pickle.loads(Path(folder, "data.pickle").read_bytes())
    call = (job.ours if name == "shrinkpath" else job.peers[name])(X, y)
    times = []
    while len(times) < 2 or sum(times[1:]) < SECONDS:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        print(json.dumps({"seconds": min(times)}), flush=True)
    if name == "shrinkpath":
        figures = {"seconds": min(times), "memory": peak_memory(call)}
        if job.accuracy:
            figures["accuracy"] = float(job.accuracy(X, y, result))
        print(json.dumps(figures))


def peak_memory(call):
    """The most that NumPy and Python hold at once during the call, beyond its input."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    main(*sys.argv[1:])
