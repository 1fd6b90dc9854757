#!/usr/bin/env bash
# Installs these peers' environments, or those of run.py. The benchmarks call this for what they need.
set -euo pipefail
cd "$(dirname "$0")"
[ $# -gt 0 ] || set -- python r older-r

conda() {
    [ -x ".peers/$1/bin/Rscript" ] ||
        micromamba create --yes --quiet --prefix "$PWD/.peers/$1" --channel conda-forge "${@:2}"
}

for environment in "$@"; do
    case $environment in
    python)
        [ ! -x .peers/python/bin/python ] || continue
        uv venv --quiet .peers/python
        # adelie pins an old NumPy but works with the current one, which the other peers deserve.
        uv pip install --quiet --python .peers/python adelie
        uv pip install --quiet --python .peers/python --upgrade \
            numpy scipy scikit-learn celer ikpls glum skglm pandas polars
        ;;
    ebm)
        [ ! -x .peers/ebm/bin/python ] || continue
        uv venv --quiet .peers/ebm
        uv pip install --quiet --python .peers/ebm interpret-core scikit-learn pandas
        ;;
    r) conda r r-base r-glmnet r-lars r-leaps r-pls ;;
    older-r) conda older-r r-base=4.4 r-mgcv r-quantreg ;;
    *)
        echo "There is no environment '$environment'." >&2
        exit 2
        ;;
    esac
done
