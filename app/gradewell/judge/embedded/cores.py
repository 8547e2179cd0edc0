"""How many threads llama.cpp should use. They spin while waiting, so too many is far slower."""

import os
import sys
from pathlib import Path


def usable_cores(sysfs: Path = Path("/sys")) -> int:
    """The physical cores that this process may run on, within a container's CPU quota."""
    if sys.platform != "linux":
        # The other half are most often hyperthreads or efficiency cores.
        return max(1, (os.cpu_count() or 1) // 2)
    cores = {
        _read(sysfs / f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or str(cpu)
        for cpu in os.sched_getaffinity(0)
    }
    return min(len(cores), _quota(sysfs / "fs/cgroup") or len(cores))


def _quota(cgroup: Path) -> int | None:
    version_1 = [_read(cgroup / f"cpu/cpu.cfs_{name}_us") for name in ("quota", "period")]
    quota, period = _read(cgroup / "cpu.max").split() or version_1
    # No limit is written as "max" or "-1".
    if not (quota.isdigit() and period.isdigit()):
        return None
    return max(1, int(quota) // int(period))


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
