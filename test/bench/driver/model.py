"""What a row of the benchmark is, and what running it gives."""

from __future__ import annotations

import statistics
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from targets import Target

Figures = dict[str, float]


class Metric(NamedTuple):
    unit: str
    higher_is_better: bool = False


METRICS = {
    "latency_us": Metric("µs"),
    "p99_latency_us": Metric("µs at p99"),
    "kmsg_per_s": Metric("k/s", higher_is_better=True),
    "mb_per_s": Metric("MB/s", higher_is_better=True),
    "cost_ns": Metric("ns"),
    "resident_mb": Metric("MB"),
    "time_ms": Metric("ms"),
    "bytes_each": Metric("B each"),
    "kept_percent": Metric("% of rate kept", higher_is_better=True),
    "queued": Metric("sends queued", higher_is_better=True),
    "p99_late_ms": Metric("ms late at p99"),
    "least_late_ms": Metric("ms late at least"),
    "median_stall_ms": Metric("ms median stall"),
    "worst_stall_ms": Metric("ms worst stall"),
    "uncut_stall_ms": Metric("ms with no cut"),
    "worst_regain_ms": Metric("ms worst regain"),
}


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    # A workload and its options, which each case adds to.
    command: str
    contenders: list[str]
    # The first is the one that is compared and plotted.
    metrics: list[str]
    targets: list[Target] = field(default_factory=list)
    cases: dict[str, str] = field(default_factory=lambda: {"": ""})
    # Mbit/s of each rail, where 0 is unshaped.
    rails: tuple[int, ...] = (0, 0)
    # Whether the other ranks share rank 0's host.
    local: bool = False
    ranks: int = 2
    environment: dict[str, str] = field(default_factory=dict)
    cuts_rails: bool = False
    headline: bool = False


class NoResult(Exception):
    """A run gave no figures. The status is unavailable, hung or failed."""

    def __init__(self, status: str, detail: str) -> None:
        super().__init__(f"{status}: {detail}")
        self.status = status


@dataclass
class Outcome:
    """Every repeat of one contender on one case."""

    runs: list[Figures] = field(default_factory=list)
    problem: NoResult | None = None

    def samples(self, metric: str) -> list[float]:
        return [] if self.problem else [run[metric] for run in self.runs]

    def median(self, metric: str) -> float | None:
        samples = self.samples(metric)
        return statistics.median(samples) if samples else None


@dataclass
class RowResult:
    row: Row
    rail_sum_mb_per_s: float
    # By case, then by contender.
    outcomes: dict[str, dict[str, Outcome]]

    def has_figures(self) -> bool:
        cases = self.outcomes.values()
        return any(not each.problem for case in cases for each in case.values())

    def median(self, case: str, contender: str, metric: str) -> float | None:
        return self.outcomes.get(case, {}).get(contender, Outcome()).median(metric)

    def repeat(self, index: int) -> RowResult:
        """The result as if that repeat had been the only one."""
        outcomes = {
            case: {
                name: Outcome(each.runs[index : index + 1], each.problem)
                for name, each in contenders.items()
            }
            for case, contenders in self.outcomes.items()
        }
        return RowResult(self.row, self.rail_sum_mb_per_s, outcomes)
