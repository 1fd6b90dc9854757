#!/usr/bin/env bash
# Installs the peers in environments of their own. run.py calls this when they are missing.
set -euo pipefail
cd "$(dirname "$0")"

if [ ! -x .peers/python/bin/python ]; then
    uv venv --quiet .peers/python
    # adelie pins an old NumPy but works with the current one, which the other peers deserve.
    uv pip install --quiet --python .peers/python adelie
    uv pip install --quiet --python .peers/python --upgrade \
        numpy scipy scikit-learn celer ikpls pandas polars
fi
if [ ! -x .peers/r/bin/Rscript ]; then
    micromamba create --yes --quiet --prefix "$PWD/.peers/r" --channel conda-forge \
        r-base r-glmnet r-lars r-leaps r-pls
fi
