"""Time shrinkpath beside its peers, and print a Markdown table of ratios and accuracy.

uv run python benchmarks/run.py [PATTERN] [--seed N] [--alone | --recorded] [--no-avx512]
"""

import argparse
import json
import os
import pickle
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
from job import all_jobs

HERE = Path(__file__).resolve().parent
PEER_PYTHON = HERE / ".peers/python/bin/python"
MEMORY_CAP = 16 * 2**30
# Every contestant gets the BLAS kernels that its library picks, and cached bytecode.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not re.search("OPENBLAS|BYTECODE", name)
}

WITHOUT_AVX512 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi2,+sse4.2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression on job: data")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated data")
    parser.add_argument("--alone", action="store_true", help="time no peers")
    parser.add_argument(
        "--recorded", action="store_true", help="time only the peer that docs/speed.md names"
    )
    parser.add_argument(
        "--no-avx512", action="store_true", help="hold BLAS, NumPy and Numba to AVX2, for all"
    )
    arguments = parser.parse_args()
    if arguments.no_avx512:
        ENVIRONMENT.update(WITHOUT_AVX512)
    if not arguments.alone:
        subprocess.run([HERE / "install-peers.sh"], check=True)
    print("| Job | Data | shrinkpath | Fastest peer | Ratio | Accuracy | Memory |")
    print("|---|---|--:|--:|--:|---|--:|")
    for key, job in all_jobs().items():
        if not re.search(arguments.pattern, key):
            continue
        if job.data in datasets.REAL and not datasets.SHARED.is_dir():
            print(f"{key}: skipped, as it needs ../shared/data", file=sys.stderr)
            continue
        peers = {} if arguments.alone else recorded(job) if arguments.recorded else job.peers
        print(row(job, *compete(job, arguments.seed, peers)), flush=True)


def recorded(job):
    """The peer that was fastest in the published run, or all of them for a new job."""
    page = (HERE.parent / "docs/speed.md").read_text("utf-8")
    start = re.escape(f"| {job.name} | {job.data} | ")
    found = re.search(rf"^{start}[^|]*\| (.*?) (over )?[\d.]+ m?s \|", page, re.MULTILINE)
    return {found[1]: job.peers[found[1]]} if found and found[1] in job.peers else job.peers


def compete(job, seed, rivals):
    X, y = datasets.load(job.data, seed)
    with tempfile.TemporaryDirectory() as folder:
        Path(f"{folder}/data.pickle").write_bytes(pickle.dumps((X, y)))
        script = [HERE / "contestant.py", job.key]
        ours = measure([sys.executable, *script, "shrinkpath", folder], job.seconds)
        peers = {}
        for name, peer in rivals.items():
            python = sys.executable if name.startswith("shrinkpath") else PEER_PYTHON
            command = [python, *script, name, folder]
            if isinstance(peer, str):
                grid = job.grid(X, y) if job.grid else np.empty(0)
                arrays = (
                    {"X": X.T}
                    if isinstance(X, np.ndarray)
                    else {"X": X.data, "i": X.indices, "p": X.indptr}
                )
                for file, values in (arrays | {"y": y, "grid": grid}).items():
                    Path(f"{folder}/{file}.bin").write_bytes(values.astype(float).tobytes())
                rscript = (
                    HERE / ".peers" / ("older-r" if "quantreg" in peer else "r") / "bin/Rscript"
                )
                command = [rscript, HERE / "contestant.R", peer, folder, *map(str, X.shape)]
            # A peer needs only enough time to show that it is not the fastest.
            fastest = min((figures["seconds"] for figures in peers.values()), default=np.inf)
            try:
                peers[name] = measure(command, min(job.seconds, 8 + 3 * fastest))
                outcome = duration(peers[name])
            except subprocess.CalledProcessError as crash:
                outcome = f"failed with status {crash.returncode}"
            print(f"{job.key}: {name} {outcome}", file=sys.stderr)
    return ours, peers


def measure(command, limit):
    """The last figures that the command printed within the time limit."""

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    options = {"env": ENVIRONMENT, "timeout": limit, "preexec_fn": cap_memory}
    try:
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout
    except subprocess.TimeoutExpired as expired:
        output = expired.stdout or b""
    lines = [line for line in output.splitlines() if line.startswith(b'{"seconds"')]
    return json.loads(lines[-1]) if lines else {"seconds": limit, "unfinished": True}


def duration(figures):
    seconds = figures["seconds"]
    text = f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
    return f"over {text}" if "unfinished" in figures else text


def row(job, ours, peers):
    peer = ratio = ""
    if peers:
        name = min(peers, key=lambda name: peers[name]["seconds"])
        times = peers[name]["seconds"] / ours["seconds"]
        peer = f"{name} {duration(peers[name])}"
        if times < job.goal:
            print(f"{job.key}: short of the goal of {job.goal:,g}x", file=sys.stderr)
        ratio = f"{times:,.{1 if times < 100 else 0}f}x"
    accuracy = f"{job.accuracy_name} {ours['accuracy']:.0e}" if "accuracy" in ours else ""
    memory = (
        f"{ours['memory'] / 1e6:,.{1 if ours['memory'] < 1e7 else 0}f} MB"
        if "memory" in ours
        else ""
    )
    cells = [job.name, job.data, duration(ours), peer, ratio, accuracy, memory]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
