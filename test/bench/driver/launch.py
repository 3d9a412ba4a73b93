"""Runs one contender once on one case, and reads its figures."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import cuts
import hosts
from contenders import CONTENDERS, Contender
from model import Figures, NoResult, Row

SOURCES = Path(__file__).resolve().parent.parent
EXIT_UNAVAILABLE = 77
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Settings:
    programs: Path
    time_limit: float
    cuts: int
    wrapper: str
    extra_options: str
    verbose: bool


class Job:
    """The processes of one run. Process N writes to the file log.N."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.processes: list[subprocess.Popen[bytes]] = []

    def log(self, index: int) -> Path:
        return self.directory / f"log.{index}"

    def start(self, command: list[str], environment: dict[str, str]) -> None:
        with self.log(len(self.processes)).open("wb") as log:
            self.processes.append(
                subprocess.Popen(
                    command,
                    env={**os.environ, **environment},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )

    def lines(self, index: int) -> list[str]:
        return self.log(index).read_text(errors="replace").splitlines()

    def complaint(self, index: int, status: int) -> str:
        for line in self.lines(index):
            if line.strip("- ") and not line.startswith(("result", "delivered")):
                return line
        return (status < 0 and signal.strsignal(-status)) or f"status {status}"

    def is_running(self) -> bool:
        """Raises NoResult as soon as any process has failed."""
        statuses = [process.poll() for process in self.processes]
        for index, status in enumerate(statuses):
            # Some workloads kill a rank on purpose.
            if status and not (index and status == -signal.SIGKILL):
                kind = "unavailable" if status == EXIT_UNAVAILABLE else "failed"
                raise NoResult(kind, self.complaint(index, status))
        return None in statuses

    def wait(self, time_limit: float) -> None:
        deadline = time.monotonic() + time_limit
        while self.is_running():
            if time.monotonic() > deadline:
                raise NoResult("hung", f"not done after {time_limit:g} s")
            time.sleep(POLL_SECONDS)

    def figures(self) -> Figures:
        results = (line.split() for line in self.lines(0) if line[:7] == "result ")
        return {metric: float(value) for _, metric, value in results}

    def kill(self) -> None:
        for process in self.processes:
            if process.poll() is None:
                kill_tree(process.pid)
            process.wait()


def kill_tree(pid: int) -> None:
    """MPI's daemons and ranks leave the process group, but stay descendants."""
    children: list[str] = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += listing.read_text().split()
        os.kill(pid, signal.SIGKILL)
    for child in children:
        kill_tree(int(child))


def program(settings: Settings, name: str, rank: str) -> list[str]:
    path = settings.programs / name
    if not path.exists():
        raise NoResult("unavailable", f"{path} is not built")
    return [*shlex.split(settings.wrapper.replace("{rank}", rank)), str(path)]


def commands(
    settings: Settings, row: Row, case: str, contender: Contender, directory: Path
) -> list[list[str]]:
    workload = shlex.split(f"{row.command} {row.cases[case]} {settings.extra_options}")
    if contender.mpi_transport:
        return [
            [
                str(SOURCES / "mpi-job"),
                "local" if row.local else "remote",
                contender.mpi_transport,
                hosts.interfaces(row.rails),
                *program(settings, "mpi_bench", "mpi"),
                *workload,
            ]
        ]
    return [
        hosts.command(
            *("on", 1 if rank and not row.local else 0),
            str(SOURCES.parent / "with-stack"),
            *program(settings, "fabric_bench", str(rank)),
            *workload,
            *("--provider", contender.provider),
            *("--dir", str(directory), "--rank", rank),
        )
        for rank in range(row.ranks)
    ]


def environment_of(row: Row, contender: Contender) -> dict[str, str]:
    rails = hosts.interfaces(row.rails)
    variables = {**contender.environment, **row.environment}
    return {name: value.format(rails=rails) for name, value in variables.items()}


def collect(settings: Settings, row: Row, job: Job) -> Figures:
    figures: Figures = {}
    if row.cuts_rails:
        trace = cuts.Trace(job.log(0), job.is_running)
        figures = cuts.measure(trace, row.rails, settings.cuts, settings.time_limit)
        (job.directory / "stop").touch()
    job.wait(settings.time_limit)
    figures.update(job.figures())
    for metric in row.metrics:
        if metric not in figures:
            raise NoResult("failed", f"it did not report {metric}")
    return figures


def run_once(settings: Settings, row: Row, case: str, name: str) -> Figures:
    contender = CONTENDERS[name]
    environment = environment_of(row, contender)
    with tempfile.TemporaryDirectory() as directory:
        job = Job(Path(directory))
        try:
            for command in commands(settings, row, case, contender, job.directory):
                if settings.verbose:
                    assignments = map("=".join, environment.items())
                    print(shlex.join([*assignments, *command]), file=sys.stderr)
                job.start(command, environment)
            return collect(settings, row, job)
        finally:
            job.kill()
            for index in range(len(job.processes) if settings.verbose else 0):
                for line in job.lines(index):
                    if not line.startswith("delivered"):
                        print(f"[{index}] {line}", file=sys.stderr)
