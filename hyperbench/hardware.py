"""The machine that a run was timed on."""

import os
import platform
import re
import sys
from pathlib import Path

import psutil


def describe_hardware() -> str:
    """The processor, its cores and the memory."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB"


def peak_memory() -> int:
    """The most bytes that this process has had resident, pages of mapped files included."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
