"""What linkx's figures are held to."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from model import METRICS, RowResult

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}


class Reference(NamedTuple):
    """Finds the figure that a target is relative to, by case and metric."""

    name: str
    find: Callable[[RowResult, str, str], float | None]

    def beside(
        self, result: RowResult, case: str, subject: str, metric: str
    ) -> tuple[float, float] | None:
        """The subject's figure and this one, in the repeat with the median ratio.

        The machine changes speed between repeats, so two medians do not compare.
        """
        pairs = []
        for index in range(len(result.outcomes[case][subject].runs)):
            repeat = result.repeat(index)
            figure = repeat.median(case, subject, metric)
            base = self.find(repeat, case, metric)
            if figure is not None and base:
                pairs.append((figure, base))
        pairs.sort(key=lambda pair: pair[0] / pair[1])
        return pairs[len(pairs) // 2] if pairs else None


def best_of(*rivals: str) -> Reference:
    def find(result: RowResult, case: str, metric: str) -> float | None:
        medians = (result.median(case, rival, metric) for rival in rivals)
        best = max if METRICS[metric].higher_is_better else min
        return best((m for m in medians if m is not None), default=None)

    return Reference(rivals[0] if len(rivals) == 1 else "the best rival", find)


def linkx_at(case: str) -> Reference:
    return Reference(
        f"linkx at {case}",
        lambda result, _, metric: result.median(case, "linkx", metric),
    )


RAIL_SUM = Reference("the rails' sum", lambda result, *_: result.rail_sum_mb_per_s)
ONE = Reference("1", lambda *_: 1)


class Verdict(NamedTuple):
    demand: str
    achieved: str
    # None when a figure that it depends on was not measured.
    holds: bool | None


@dataclass(frozen=True)
class Target:
    """metric COMPARISON amount x reference + margin, or an amount alone."""

    metric: str
    comparison: str
    amount: float
    reference: Reference | None = None
    margin: float = 0
    subject: str = "linkx"
    only_case: str | None = None

    def demand(self) -> str:
        unit = METRICS[self.metric].unit
        start = f"{self.subject} {self.comparison}"
        if not self.reference:
            return f"{start} {self.amount:g} {unit}"
        if self.margin:
            return f"{start} {self.reference.name} + {self.margin:g} {unit}"
        return f"{start} {self.amount:.3g} x {self.reference.name}"

    def judge(self, result: RowResult, case: str) -> Verdict | None:
        outcome = result.outcomes[case].get(self.subject)
        if not outcome or self.only_case not in (None, case):
            return None
        if outcome.problem:
            return Verdict(self.demand(), outcome.problem.status, False)
        pair = (self.reference or ONE).beside(result, case, self.subject, self.metric)
        if not pair:
            return Verdict(self.demand(), "nothing to compare with", None)
        figure, base = pair
        if self.margin:
            achieved = f"{figure - base:+.3f}"
        else:
            achieved = f"{figure / base:.3f} x" if self.reference else f"{figure:.5g}"
        limit = self.amount * base + self.margin
        holds = COMPARISONS[self.comparison](figure, limit)
        return Verdict(self.demand(), achieved, holds)
