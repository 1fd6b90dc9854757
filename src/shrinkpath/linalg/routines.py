"""For each routine that comes in two forms, the faster on this processor."""

import llvmlite.binding
from numba import config

from shrinkpath.linalg import blas
from shrinkpath.linalg.simd import tiles


def _has_avx512() -> bool:
    """Of the processor that Numba compiles for, which its settings may make a plainer one."""
    if config.CPU_FEATURES is not None:
        return "+avx512f" in config.CPU_FEATURES.split(",")
    try:
        return bool(config.ENABLE_AVX and llvmlite.binding.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot tell on every system
        return False


HAS_AVX512 = _has_avx512()
_form = tiles if HAS_AVX512 else blas

HEIGHT = _form.HEIGHT
add_gram, add_product = _form.add_gram, _form.add_product
factor_block, substitute = _form.factor_block, _form.substitute
