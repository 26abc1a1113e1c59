"""The machine's cores and memory."""

import ctypes
import os
import platform


def return_free_memory() -> None:
    """Give freed memory back to the system.

    glibc keeps what each thread once needed, which over a long flight or a night looks like a leak.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
