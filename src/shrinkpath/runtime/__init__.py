"""The kernel decorator, threads, memory limits and progress."""
