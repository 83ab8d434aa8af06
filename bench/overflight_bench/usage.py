"""What a run takes from the machine."""

import os
from pathlib import Path

from overflight.stages import STAGES

OWN_MEMORY = ("Pss_Anon", "Pss_Shmem")  # without the libraries, whose share falls when others load them too


def usage(supervisor: int, memory: tuple[str, ...] = ("Pss",)) -> list[float]:
    """CPU seconds and megabytes of all six processes, with shared pages counted once. Nothing once they are ending."""
    ticks = memory_kb = 0
    try:
        stages = Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split()
        for pid in (supervisor, *stages):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
            words = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
            memory_kb += sum(int(words[words.index(f"{kind}:") + 1]) for kind in memory)
    except OSError, ValueError, IndexError:
        return []
    return [ticks / os.sysconf("SC_CLK_TCK"), memory_kb / 1024] if len(stages) == len(STAGES) else []
