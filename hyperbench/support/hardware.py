"""What this machine has, and what a run took of it."""

import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    import torch


def describe_hardware(device: "torch.device | None" = None) -> str:
    """The processor, the cores in use and the memory; and `device`, if it is a GPU."""
    info = Path("/proc/cpuinfo")
    processor = name_processor(info.read_text() if info.exists() else "")
    used = "" if thread_count() == os.cpu_count() else f"{thread_count()} of "
    gpu = f", {sys.modules['torch'].cuda.get_device_name(device)}" if device and device.type == "cuda" else ""
    return f"{processor}, {used}{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB{gpu}"


def name_processor(cpuinfo: str) -> str:
    """With its family and model if its name has no number: a virtual machine names many generations alike."""
    found = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: (.+)", cpuinfo)
    if not found:
        return platform.processor() or platform.machine()
    family, model, name = found.groups()
    return name if re.search(r"\d{3}", name) else f"{name} (family {family}, model {model})"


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


def forget_peak_memory() -> None:
    """Count the peak from now on. Only Linux can."""
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")
