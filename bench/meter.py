"""Runs a command and writes its exit code, start, wall time, CPU time and peak bytes to a file.

Usage: meter.py REPORT one|tree COMMAND...

A child's peak memory starts at its parent's, which is why this is a process of its own and imports so little.
"""

import os
import sys
import time


def resident_bytes(root: int) -> int:
    """Of a process and its descendants together."""
    children: dict[int, list[int]] = {}
    pages: dict[int, int] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                fields = stat.read().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append(pid)
            pages[pid] = int(fields[21])
        except (OSError, IndexError):  # it has just ended
            continue
    family = [root]
    for pid in family:
        family += children.get(pid, [])
    return sum(pages.get(pid, 0) for pid in family) * os.sysconf("SC_PAGE_SIZE")


def main(report: str, scope: str, *command: str) -> None:
    # The kernel keeps the peak of the largest process only, so a tree is sampled, at the price of 20 ms of precision.
    sampled = scope == "tree" and os.path.isdir("/proc")
    start, peak, turn = time.monotonic(), 0, 0
    pid = os.posix_spawn(command[0], command, os.environ)
    while True:
        ended, status, usage = os.wait4(pid, os.WNOHANG if sampled else 0)
        if ended:
            break
        if (turn := turn + 1) % 5 == 0:
            peak = max(peak, resident_bytes(pid))
        time.sleep(0.02)
    wall = time.monotonic() - start
    peak = max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    with open(report, "w") as out:
        print(os.waitstatus_to_exitcode(status), start, wall, usage.ru_utime + usage.ru_stime, peak, file=out)


if __name__ == "__main__":
    main(*sys.argv[1:])
