"""For each routine that comes in two forms, the faster on this processor."""

from numba.core import codegen, config

from shrinkpath.linalg import blas
from shrinkpath.linalg.simd import tiles

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_form = tiles if "+avx512f" in _FEATURES.split(",") else blas

HEIGHT = _form.HEIGHT
add_gram, add_product = _form.add_gram, _form.add_product
factor_block, substitute = _form.factor_block, _form.substitute
