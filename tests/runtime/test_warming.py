"""After a warm-up, nothing is left to compile."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import shrinkpath as sp
from shrinkpath.cli.warming import SLOW_KERNELS, warm_up

LATER_PROCESS = """
import importlib, pkgutil, shrinkpath
from shrinkpath.cli.warming import warm_up
for module in pkgutil.walk_packages(shrinkpath.__path__, "shrinkpath."):
    importlib.import_module(module.name)
print(warm_up())
"""

# Two quick kernels, of which the second is left to the other process.
FIRST_RUN = """
import logging, sys
import numpy as np
from shrinkpath.cli import warming
from shrinkpath.linalg import conditioning
from shrinkpath.linalg.simd.transpose import mirror
warming.SLOW_KERNELS = {"lasso": "shrinkpath.linalg.conditioning._rescale"}
warming.available_cores = lambda: 2
logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
n_jobs = None
exec(sys.argv[1])
with warming.compiling_ahead(["lasso"], n_jobs):
    mirror(np.eye(2))
    print(conditioning.rescaled(np.eye(2), np.arange(2), np.array([2.0, 3.0])).diagonal())
"""


def test_a_later_process_finds_every_kernel_in_the_cache():
    count = int(re.match(r"All (\d+) kernels", warm_up())[1])
    sources = [file.read_text("utf-8") for file in Path(sp.__file__).parent.rglob("*.py")]
    assert count >= sum(source.count("\n@kernel\n") for source in sources) > 20
    later = subprocess.run([sys.executable, "-c", LATER_PROCESS], capture_output=True, text=True)
    assert later.stdout == f"All {count} kernels are ready. Compiled now: 0.\n", later.stderr


@pytest.mark.parametrize(
    ("setting", "compiled_here"),
    [
        ("", ["mirror"]),
        ("n_jobs = 1", ["mirror", "_rescale"]),
        ("sys.executable += '-absent'", ["mirror", "_rescale"]),
        ("warming.__name__ += '_that_fails'", ["mirror", "_rescale"]),
    ],
)
def test_a_first_run_shares_its_compiling_if_it_can(tmp_path, setting, compiled_here):
    command = [sys.executable, "-c", FIRST_RUN, setting]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
    assert re.findall(r"compiling .*\.(\w+)", run.stdout) == compiled_here
    assert run.stdout.endswith("[4. 9.]\n")


def test_the_slow_kernels_and_their_methods_exist():
    from shrinkpath.analysis.registry import METHODS
    from shrinkpath.runtime.kernel import KERNELS

    names = [f"{kernel.__module__}.{kernel.__name__}" for kernel in KERNELS]
    for method, start in SLOW_KERNELS.items():
        assert method in METHODS
        assert any(name.startswith(start) for name in names)
