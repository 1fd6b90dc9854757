"""Compile subroutines only as far as the kernels that call them need.

Numba makes machine code of each subroutine, and again inside every caller, which is a third of the
first run. Skipping that reaches into its internals, so versions not yet tried go the long way.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import codegen, compiler
from numba.core.types.misc import unliteral

NEWEST_TRIED = (0, 68)


def linkable(function: Callable[..., Any], **options: Any) -> Any:
    """Like `numba.njit`, for a function that only compiled code calls."""
    if numba.version_info.short > NEWEST_TRIED:
        return numba.njit(function, no_cpython_wrapper=True, **options)

    dispatcher = numba.njit(function, no_cpython_wrapper=True, pipeline_class=_Compiler, **options)
    template = dispatcher.get_call_template
    # Otherwise each constant argument compiles another copy.
    dispatcher.get_call_template = lambda given, named: template(
        tuple(map(unliteral, given)), named
    )
    return dispatcher


class _Library(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Compiler(compiler.Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx  # this compilation's own copy
        self.state.library = _Library(context.codegen(), "subroutine")
        # The entry point is never called, but serves as a key: any new built-in method will do.
        context.get_executable = lambda *_: object().__sizeof__
