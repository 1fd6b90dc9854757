"""Vector instructions, and the helpers that write LLVM code."""
