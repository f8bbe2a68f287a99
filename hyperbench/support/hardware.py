"""What this machine has, and what a run took of it."""

import os
import platform
import re
import sys
from pathlib import Path

import psutil


def describe_hardware() -> str:
    """The processor, the cores in use and the memory."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    used = "" if thread_count() == os.cpu_count() else f"{thread_count()} of "
    return f"{processor}, {used}{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB"


def thread_count() -> int:
    """`OMP_NUM_THREADS`, as torch heeds it too, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def peak_memory() -> int:
    """The most bytes that this process has had resident, pages of mapped files included."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
