"""After a warm-up, nothing is left to compile."""

import re
import subprocess
import sys
from pathlib import Path

import shrinkpath as sp
from shrinkpath.cli.warming import warm_up

LATER_PROCESS = """
import importlib, pkgutil, shrinkpath
from shrinkpath.cli.warming import warm_up
for module in pkgutil.walk_packages(shrinkpath.__path__, "shrinkpath."):
    importlib.import_module(module.name)
print(warm_up())
"""


def test_a_later_process_finds_every_kernel_in_the_cache():
    count = int(re.match(r"All (\d+) kernels", warm_up())[1])
    sources = [file.read_text("utf-8") for file in Path(sp.__file__).parent.rglob("*.py")]
    assert count >= sum(source.count("\n@kernel\n") for source in sources) > 20
    later = subprocess.run([sys.executable, "-c", LATER_PROCESS], capture_output=True, text=True)
    assert later.stdout == f"All {count} kernels are ready. Compiled now: 0.\n", later.stderr
