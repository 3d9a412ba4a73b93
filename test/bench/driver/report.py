"""Prints results, and writes them as a table and as plots."""

from __future__ import annotations

import csv
import shutil
import subprocess
from pathlib import Path

import hosts
from contenders import is_rival
from model import METRICS, Outcome, Row, RowResult
from targets import Verdict, best_of

PLOTS = Path(__file__).resolve().parent.parent / "plots"
VERDICT_WORDS = {True: "holds", False: "MISSED", None: "not judged"}
COLUMNS = ["row", "case", "contender", "metric", "median", "least", "most", "status"]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def verdicts(result: RowResult, case: str) -> list[Verdict]:
    judged = (target.judge(result, case) for target in result.row.targets)
    return [verdict for verdict in judged if verdict]


def describe_verdict(verdict: Verdict) -> str:
    return f"{VERDICT_WORDS[verdict.holds]}: {verdict.demand} ({verdict.achieved})"


def describe_outcome(row: Row, outcome: Outcome) -> str:
    if outcome.problem:
        return str(outcome.problem)
    text = "  ".join(
        f"{number(outcome.median(metric) or 0):>9} {METRICS[metric].unit}"
        for metric in row.metrics
    )
    samples = outcome.samples(row.metrics[0])
    if len(samples) > 1:
        text += f"  ({number(min(samples))} to {number(max(samples))})"
    return text


def describe_ratio(result: RowResult, case: str) -> str:
    """linkx against the best rival, such that more than 1 is a lead."""
    metric, names = result.row.metrics[0], list(result.outcomes[case])
    ours = next((name for name in names if not is_rival(name)), "")
    rivals = best_of(*filter(is_rival, names))
    pair = rivals.beside(result, case, ours, metric) if ours else None
    if not pair or not pair[0]:
        return ""
    figure, best = pair
    lead = figure / best if METRICS[metric].higher_is_better else best / figure
    return f"{ours} is {lead:.2f} x as good as the best rival"


def print_heading(row: Row) -> None:
    print(f"\n{row.name}: {row.title}", flush=True)
    if any(row.rails):
        payload, charged = hosts.frame_bytes()
        print(
            f"  rails' sum: {' + '.join(map(str, row.rails))} Mbit/s"
            f" x {payload} payload bytes in a frame of {charged}"
            f" = {hosts.payload_mb_per_s(row.rails):.0f} MB/s"
        )


def print_result(result: RowResult) -> None:
    for case, outcomes in result.outcomes.items():
        indent = "    " if case else "  "
        if case:
            print(f"  at {case}")
        for name, outcome in outcomes.items():
            print(f"{indent}{name:<10} {describe_outcome(result.row, outcome)}")
        if ratio := describe_ratio(result, case):
            print(indent + ratio)
        for verdict in verdicts(result, case):
            print(indent + describe_verdict(verdict))


def print_summary(results: list[RowResult]) -> bool:
    """Returns whether linkx ran everywhere and missed no target."""
    held, judged, troubles = 0, 0, []
    for result in results:
        for case, outcomes in result.outcomes.items():
            label = result.row.name + (f":{case}" if case else "")
            failures = [
                f"{label}: {name} {outcome.problem}"
                for name, outcome in outcomes.items()
                if outcome.problem and not is_rival(name)
            ]
            troubles += failures
            for verdict in verdicts(result, case):
                judged += 1
                held += bool(verdict.holds)
                if not verdict.holds and not failures:
                    troubles.append(f"{label}: {describe_verdict(verdict)}")
    print(f"\n{held} of {judged} targets hold", *troubles, sep="\n  ")
    return not troubles


def write_table(results: list[RowResult], path: Path) -> None:
    with path.open("w", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(COLUMNS)
        for result in results:
            for case, outcomes in result.outcomes.items():
                for name, outcome in outcomes.items():
                    for metric in result.row.metrics:
                        key = [result.row.name, case or "-", name, metric]
                        table.writerow(key + table_cells(outcome, metric))


def table_cells(outcome: Outcome, metric: str) -> list[str]:
    if outcome.problem:
        return ["NaN", "NaN", "NaN", outcome.problem.status]
    samples = outcome.samples(metric)
    figures = (outcome.median(metric), min(samples), max(samples))
    return [*(f"{figure:.6g}" for figure in figures), "ok"]


def draw(name: str, results: list[RowResult], table: Path) -> None:
    """Draws a panel for each row that has figures, as style.gp describes."""
    rows = [result.row for result in results if result.has_figures()]
    image = table.with_name(f"{name}.svg")
    image.unlink(missing_ok=True)
    if not rows:
        return
    if not shutil.which("gnuplot"):
        print(f"{image} is not drawn: there is no gnuplot")
        return
    arrays = {
        "rows": [row.name for row in rows],
        "titles": [row.title for row in rows],
        "metrics": [row.metrics[0] for row in rows],
        "units": [METRICS[row.metrics[0]].unit for row in rows],
        "contenders": [" ".join(row.contenders) for row in rows],
    }
    variables = [f"array {key}[{len(rows)}] = {value}" for key, value in arrays.items()]
    variables += [f"results = '{table.name}'", f"image = '{image.name}'"]
    scripts = [str(PLOTS / "style.gp"), str(PLOTS / f"{name}.gp")]
    subprocess.run(
        ["gnuplot", "-e", "; ".join(variables), *scripts], cwd=table.parent, check=True
    )


def write_files(results: list[RowResult], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    table = directory / "results.tsv"
    write_table(results, table)
    draw("headline", [each for each in results if each.row.headline], table)
    draw("sweep", [each for each in results if each.row.name[:6] == "sweep-"], table)
    print(f"\nThe table and plots are in {directory}")
