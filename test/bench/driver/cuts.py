"""Black-holes rails in turn under the trace workload, and times the damage."""

from __future__ import annotations

import bisect
import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import hosts
from model import Figures, NoResult

# Every duration is in seconds.
POLL_PERIOD = 0.1
CUT_LENGTH = 0.3
PAUSE_AFTER_MEND = 1.2
HANG_LIMIT = 2.0
REGAIN_LIMIT = 4.0
RATE_WINDOW = 0.1
# Of two equal rails, one alone gives 0.5.
REGAINED_SHARE_OF_SUM = 0.8


class Trace:
    """The receiver's in-order deliveries so far, on time.monotonic's clock."""

    def __init__(self, log: Path, is_running: Callable[[], bool]) -> None:
        self.log = log
        self.is_running = is_running
        self.offset = 0
        self.times: list[float] = []
        self.total_bytes: list[int] = []

    def read(self) -> None:
        if not self.is_running():
            raise NoResult("failed", "the stream ended early")
        with self.log.open("rb") as log:
            log.seek(self.offset)
            for line in log:
                if not line.endswith(b"\n"):
                    break
                self.offset += len(line)
                if line.startswith(b"delivered "):
                    _, moment, total = line.split()
                    self.times.append(float(moment))
                    self.total_bytes.append(int(total))

    def await_delivery(self, after: float, limit: float, when: str) -> None:
        while not self.times or self.times[-1] < after:
            if time.monotonic() > after + limit:
                raise NoResult("hung", f"nothing arrived for {limit:g} s {when}")
            time.sleep(POLL_PERIOD)
            self.read()

    def longest_stall(self, start: float, end: float) -> float:
        first = max(bisect.bisect(self.times, start) - 1, 0)
        moments = self.times[first : bisect.bisect(self.times, end) + 1]
        return max((b - a for a, b in itertools.pairwise(moments)), default=0)

    def time_to_reach(self, bytes_per_second: float, start: float) -> float | None:
        """When the first window at this rate ended, counted from `start`."""
        for first in range(bisect.bisect(self.times, start), len(self.times)):
            last = bisect.bisect(self.times, self.times[first] + RATE_WINDOW)
            if last == len(self.times):
                break
            moved = self.total_bytes[last] - self.total_bytes[first]
            if moved >= bytes_per_second * (self.times[last] - self.times[first]):
                return self.times[last] - start
        return None


def await_regain(trace: Trace, mended: float, bytes_per_second: float) -> float:
    waited = PAUSE_AFTER_MEND
    while waited < REGAIN_LIMIT:
        trace.await_delivery(mended + waited, HANG_LIMIT, "after a mend")
        if regain := trace.time_to_reach(bytes_per_second, mended):
            return regain
        waited += 5 * POLL_PERIOD
    return float("inf")


def cut_and_mend(trace: Trace, rail: int, full_rate: float) -> tuple[float, float]:
    """Returns the longest stall, and the time from the mend to full speed."""
    start = time.monotonic()
    hosts.control("cut", rail)
    try:
        after = time.monotonic() + CUT_LENGTH
        trace.await_delivery(after, HANG_LIMIT, f"with rail{rail} cut")
    finally:
        mended = time.monotonic()
        hosts.control("mend", rail)
    regain = await_regain(trace, mended, REGAINED_SHARE_OF_SUM * full_rate)
    return trace.longest_stall(start, trace.times[-1]), regain


def measure(
    trace: Trace, rails: tuple[int, ...], cuts: int, start_limit: float
) -> Figures:
    full_rate = hosts.payload_mb_per_s(rails) * 1e6
    trace.await_delivery(time.monotonic(), start_limit, "at the start")
    settled = time.monotonic() + CUT_LENGTH
    trace.await_delivery(settled + PAUSE_AFTER_MEND, HANG_LIMIT, "before any cut")
    uncut_stall = trace.longest_stall(settled, trace.times[-1])
    stalls, regains = zip(
        *(cut_and_mend(trace, cut % len(rails), full_rate) for cut in range(cuts))
    )
    return {
        "median_stall_ms": statistics.median(stalls) * 1e3,
        "worst_stall_ms": max(stalls) * 1e3,
        "uncut_stall_ms": uncut_stall * 1e3,
        "worst_regain_ms": max(regains) * 1e3,
    }
