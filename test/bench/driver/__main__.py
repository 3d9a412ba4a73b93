"""Measures linkx beside its rivals, and says which targets hold."""

from __future__ import annotations

import argparse
import os
import sys
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import hosts
import report
from contenders import CONTENDERS
from launch import Settings, run_once
from model import NoResult, Outcome, Row, RowResult
from rows import ROWS


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def contender_list(text: str) -> list[str]:
    if not set(text.split(",")) <= set(CONTENDERS):
        raise argparse.ArgumentTypeError(f"choose from {','.join(CONTENDERS)}")
    return text.split(",")


def parse_arguments(build: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/bench/run", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW[:CASE]", help="names or globs (all)")
    add("-l", "--list", action="store_true", help="list the rows and their targets")
    add(
        "-c",
        "--contenders",
        type=contender_list,
        default=list(CONTENDERS),
        help=f"some of {','.join(CONTENDERS)}",
    )
    add("-r", "--repeats", type=positive, default=3, help="runs of each (3)")
    add("-t", "--time-limit", type=positive, default=10, help="seconds a run (10)")
    add("--cuts", type=positive, default=20, help="cuts in the failover row (20)")
    add("--wrap", default="", help="a command to run each {rank} under")
    add("--extra", default="", help="more options for the workload")
    add("-o", "--output", type=Path, default=build / "bench-results", metavar="DIR")
    add("--strict", action="store_true", help="fail unless every target holds")
    add("-v", "--verbose", action="store_true", help="show commands and their output")
    return parser.parse_intermixed_args()


def matches(pattern: str, row: Row, case: str) -> bool:
    return fnmatchcase(f"{row.name}:{case}" if ":" in pattern else row.name, pattern)


def select(patterns: list[str], contenders: list[str]) -> list[Row]:
    for pattern in patterns:
        if not any(matches(pattern, row, case) for row in ROWS for case in row.cases):
            sys.exit(f"no row matches '{pattern}'; see --list")
    narrowed = (
        replace(
            row,
            contenders=[name for name in row.contenders if name in contenders],
            cases={
                case: options
                for case, options in row.cases.items()
                if any(matches(pattern, row, case) for pattern in patterns)
            },
        )
        for row in ROWS
    )
    return [row for row in narrowed if row.cases and row.contenders]


def run_row(settings: Settings, row: Row, repeats: int) -> RowResult:
    """Contenders take turns, so that a noisy spell falls on all of them."""
    outcomes = {
        case: {name: Outcome() for name in row.contenders} for case in row.cases
    }
    hosts.shape(row.rails)
    # The cuts are that row's repeats.
    for _ in range(1 if row.cuts_rails else repeats):
        for case in row.cases:
            for name, outcome in outcomes[case].items():
                try:
                    if not outcome.problem:
                        outcome.runs.append(run_once(settings, row, case, name))
                except NoResult as problem:
                    outcome.problem = problem
    return RowResult(row, hosts.payload_mb_per_s(row.rails), outcomes)


def main() -> int:
    build = Path(os.environ["top_builddir"])
    arguments = parse_arguments(build)
    rows = select(arguments.rows or ["*"], arguments.contenders)
    if arguments.list:
        for row in rows:
            print(f"{row.name:<26} {row.title}")
            for target in row.targets:
                print(f"{'':<28} {target.demand()}")
        return 0

    settings = Settings(
        programs=build / "test" / "bench",
        time_limit=arguments.time_limit,
        cuts=arguments.cuts,
        wrapper=arguments.wrap,
        extra_options=arguments.extra,
        verbose=arguments.verbose,
    )
    stack = os.environ.get("TEST_STACK") or "those of the build"
    print(f"libfabric and Open MPI: {stack}")
    print(f"{len(os.sched_getaffinity(0))} cores; medians of {arguments.repeats} runs")
    results = []
    for row in rows:
        report.print_heading(row)
        results.append(run_row(settings, row, arguments.repeats))
        report.print_result(results[-1])
    all_hold = report.print_summary(results)
    report.write_files(results, arguments.output)
    return 1 if arguments.strict and not all_hold else 0


sys.exit(main())
