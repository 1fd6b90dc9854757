"""Factor updates, BLAS bindings, the kernel decorator and the thread pool."""
