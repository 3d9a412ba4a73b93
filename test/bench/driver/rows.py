"""Every row of the benchmark, with its target."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from model import Row
from targets import RAIL_SUM, Target, best_of, linkx_at

KIB = 1 << 10
MIB = 1 << 20

LATENCY, RATE, BANDWIDTH, COST = "latency_us", "kmsg_per_s", "mb_per_s", "cost_ns"

LOCAL = ["linkx", "shm", "lnx"]
REMOTE = ["linkx", "tcp", "rxm", "lnx"]
MPI_RIVALS = ["mpi-ucx", "mpi-ob1"]
MPI = ["mpi-linkx", *MPI_RIVALS]

UNEQUAL_RAILS = (2000, 1000, 1000, 250)
EQUAL_RAILS = (1000, 1000)
# A shaper saves up credit in each pause, which would flatter short slices.
ONE_LONG_SLICE = "--slices 1 --millis 700"

# Sizes just past a power of two fall on the far side of a protocol switch.
SWEEP_SIZES = [
    *(0, 1, 8, 65, 256, 1000, 4 * KIB, 4 * KIB + 1, 16 * KIB + 1, 50001),
    *(64 * KIB + 1, 128 * KIB + 1, 333333, MIB, 4 * MIB + 3, 16 * MIB, 64 * MIB),
]
STREAM_SWEEP_SIZES = [0, 65, 1000, 4 * KIB + 1, 50001, MIB, 64 * MIB]
# Two messages at least, and otherwise no more bytes in flight than this.
STREAM_SWEEP_BYTES = 16 * MIB

# What "costs the same" leaves for noise.
SAME_COST = 1.1

MULTI_RAIL = [
    Row(
        "stream-unequal",
        "One ordered stream of 4 MiB messages over four unequal rails",
        f"stream --size 4M --window 8 {ONE_LONG_SLICE}",
        ["linkx", "tcp", "lnx", *MPI],
        [BANDWIDTH],
        [Target(BANDWIDTH, ">=", 0.94, RAIL_SUM)],
        rails=UNEQUAL_RAILS,
        headline=True,
    ),
    Row(
        "stream-unequal-small",
        "One ordered stream of 16 KiB messages over four unequal rails",
        f"stream --size 16K --window 512 {ONE_LONG_SLICE}",
        ["linkx", "tcp", "lnx", *MPI],
        [BANDWIDTH],
        [],
        rails=UNEQUAL_RAILS,
    ),
    Row(
        "one-at-a-time",
        "One 4 MiB message at a time over two equal rails",
        f"stream --size 4M --window 1 {ONE_LONG_SLICE}",
        ["linkx", "tcp", "lnx", *MPI],
        [BANDWIDTH],
        [Target(BANDWIDTH, ">=", 0.9, RAIL_SUM)],
        rails=EQUAL_RAILS,
    ),
    *(
        Row(
            f"{access}-unequal",
            f"One 32 MiB {access} over two unequal rails",
            f"{access} --size 32M --window 1 {ONE_LONG_SLICE}",
            REMOTE,
            [BANDWIDTH],
            [Target(BANDWIDTH, ">=", 0.9, RAIL_SUM)],
            rails=(4000, 1000),
        )
        for access in ("read", "write")
    ),
    Row(
        "beside-bulk",
        "8 B latency beside a saturating stream to the same peer",
        "beside-bulk --size 1M --window 8 --millis 1000",
        REMOTE,
        [LATENCY, "p99_latency_us", BANDWIDTH],
        [Target(LATENCY, "<=", 0.5, best_of("tcp", "rxm", "lnx"))],
        rails=EQUAL_RAILS,
    ),
    Row(
        "sleeping-sender",
        "A 64 MiB MPI_Isend while the sender sleeps",
        "sleeping-sender --size 64M --millis 600",
        MPI,
        [BANDWIDTH],
        [Target(BANDWIDTH, ">=", 0.9, RAIL_SUM, subject="mpi-linkx")],
        rails=UNEQUAL_RAILS,
    ),
]

FAST_PATHS = [
    Row(
        "latency-local",
        "8 B latency between local ranks, two idle rails linked in",
        "pingpong",
        LOCAL + MPI,
        [LATENCY],
        [
            Target(LATENCY, "<=", 1, best_of("shm"), margin=0.08),
            Target(LATENCY, "<=", 0.5, best_of("lnx")),
        ],
        local=True,
        headline=True,
    ),
    Row(
        "latency-remote",
        "8 B latency between hosts, two rails linked",
        "pingpong",
        REMOTE + MPI,
        [LATENCY],
        [Target(LATENCY, "<=", 1.1, best_of("tcp"))],
        headline=True,
    ),
    Row(
        "rate-local",
        "8 B messages a second between local ranks",
        "stream",
        LOCAL + MPI,
        [RATE],
        [Target(RATE, ">=", 2, best_of("lnx"))],
        local=True,
        headline=True,
    ),
    Row(
        "rate-remote",
        "8 B messages a second between hosts",
        "stream",
        REMOTE + MPI,
        [RATE],
        [
            Target(RATE, ">=", 4, best_of("tcp", "rxm", "lnx")),
            Target(RATE, ">=", 2, best_of(*MPI_RIVALS), subject="mpi-linkx"),
        ],
        headline=True,
    ),
    Row(
        "bandwidth-local",
        "A stream of 4 MiB messages between local ranks",
        "stream --size 4M --window 8",
        LOCAL + MPI,
        [BANDWIDTH],
        [Target(BANDWIDTH, ">=", 0.95, best_of("shm"))],
        local=True,
    ),
    Row(
        "bandwidth-remote",
        "A stream of 1 MiB messages over unshaped rails",
        "stream --size 1M --window 16",
        REMOTE + MPI,
        [BANDWIDTH],
        [Target(BANDWIDTH, ">=", 0.95, best_of("tcp"))],
    ),
]


def local_and_remote(
    name: str, title: str, command: str, metric: str, ranks: int = 2
) -> list[Row]:
    remote = Row(
        f"{name}-remote",
        f"{title}, between hosts",
        command,
        REMOTE,
        [metric],
        ranks=ranks,
    )
    local = replace(
        remote,
        name=f"{name}-local",
        title=f"{title}, on one host",
        contenders=LOCAL,
        local=True,
    )
    return [local, remote]


FEATURES = [
    row
    for feature in [
        ("untagged-latency", "8 B untagged latency", "pingpong --untagged", LATENCY),
        ("untagged-rate", "8 B untagged messages", "stream --untagged", RATE),
        ("completed-rate", "8 B sends, not injected", "stream --no-inject", RATE),
        # Bare tcp stops reading a connection after 64 unexpected messages.
        ("unexpected", "8 B unexpected messages", "unexpected --window 48", RATE),
        (
            "unexpected-large",
            "256 KiB unexpected messages",
            "unexpected --size 256K --window 16",
            BANDWIDTH,
        ),
        ("incast", "8 B messages from 4 senders", "stream --senders 4", RATE, 5),
        (
            "incast-large",
            "256 KiB messages from 4 senders",
            "stream --senders 4 --size 256K --window 8",
            BANDWIDTH,
            5,
        ),
        ("read-latency", "One 8 B read", "read --window 1", LATENCY),
        ("write-latency", "One 8 B write", "write --window 1", LATENCY),
        ("read-stream", "1 MiB reads", "read --size 1M --window 8", BANDWIDTH),
        ("write-stream", "1 MiB writes", "write --size 1M --window 8", BANDWIDTH),
        ("atomic-latency", "One fetch and add", "atomic --window 1", LATENCY),
        ("atomic-rate", "64 fetch and adds in flight", "atomic --window 64", RATE),
        ("counter", "8 B latency through a counter", "counter", LATENCY),
        ("blocking", "8 B latency in fi_cq_sread", "pingpong --blocking", LATENCY),
        ("locked", "8 B latency, FI_THREAD_SAFE", "pingpong --threads 1", LATENCY),
        ("threads", "8 B messages from 4 threads", "threads --threads 4", RATE),
        ("first-contact", "An insert and a round trip", "first-contact", LATENCY),
    ]
    for row in local_and_remote(*feature)
]


def sweeps() -> Iterator[Row]:
    for row in local_and_remote(
        "sweep-pingpong", "Ping-pong by size", "pingpong --millis 60", LATENCY
    ):
        bare_rail = best_of("shm" if row.local else "tcp")
        yield replace(
            row,
            contenders=["linkx", bare_rail.name, "lnx"],
            targets=[Target(LATENCY, "<=", 1 / 0.85, bare_rail)],
            cases={
                str(size): f"--size {size} --slices {9 if size < 16 * MIB else 3}"
                for size in SWEEP_SIZES
            },
        )
    windows = {
        size: max(2, min(128, STREAM_SWEEP_BYTES // max(size, 1)))
        for size in STREAM_SWEEP_SIZES
    }
    for name, title, option in [
        ("sweep-stream", "Stream by size", ""),
        ("sweep-both-ways", "Streams both ways by size", "--both-ways"),
    ]:
        command = f"stream --millis 100 --slices 3 {option}"
        for row in local_and_remote(name, title, command, RATE):
            yield replace(
                row,
                contenders=[each for each in row.contenders if each != "rxm"],
                metrics=[RATE, BANDWIDTH],
                cases={
                    str(size): f"--size {size} --window {window}"
                    for size, window in windows.items()
                },
            )


def deep_queues() -> Iterator[Row]:
    twice = [Target(COST, "<=", 2, linkx_at("1000"), only_case="100000")]
    for queue in ("posted", "unexpected"):
        for suffix, title, options, targets in [
            ("", "any source mixed in", "--window 1000", twice),
            ("-masked", "ignore masks too", "--window 1000 --masked", twice),
            # This one mostly measures the cache, so it has no target.
            ("-cold", "all of them in turn", "--window 100000", []),
        ]:
            yield Row(
                f"match-{queue}{suffix}",
                f"A match by the number {queue}, {title}",
                f"match-{queue} --millis 200 {options}",
                # Each unexpected message costs shm and lnx tens of KB.
                LOCAL if queue == "posted" else ["linkx"],
                [COST],
                targets,
                cases={str(count): f"--count {count}" for count in (1000, 100000)},
                local=True,
            )


def idle_peers() -> Iterator[Row]:
    for name, command, metric, comparison, amount in [
        ("poll", "poll", COST, "<=", SAME_COST),
        ("match", "match-posted --count 64", COST, "<=", SAME_COST),
        ("send", "stream", RATE, ">=", 1 / SAME_COST),
    ]:
        yield Row(
            f"idle-peers-{name}",
            f"A {name} by the number of idle peers",
            command,
            ["linkx", "tcp"],
            [metric],
            [Target(metric, comparison, amount, linkx_at("10"), only_case="10000")],
            cases={str(count): f"--idle-peers {count}" for count in (10, 10000)},
        )


SCALE = [
    Row(
        "reverse",
        "10,000 posted receives matched in reverse order",
        "reverse --count 10000 --slices 3",
        LOCAL,
        [RATE],
        [Target(RATE, ">=", 10, best_of("lnx"))],
        local=True,
        headline=True,
    ),
    *deep_queues(),
    *idle_peers(),
    Row(
        "memory",
        "Resident memory of a used endpoint with shm and two rails",
        "memory --size 64K --window 16",
        REMOTE,
        ["resident_mb"],
        [Target("resident_mb", "<", 32)],
    ),
    Row(
        "insert",
        "Inserting 65,536 addresses",
        "insert --count 65536",
        ["linkx", "tcp", "rxm"],
        ["time_ms", "bytes_each"],
        [Target("time_ms", "<", 1000), Target("bytes_each", "<=", 128)],
        ranks=1,
    ),
]

FAULTS = [
    Row(
        "expiry",
        "Lateness of expiry with 100,000 deadlines pending",
        "expiry --count 100000 --millis 300",
        ["linkx"],
        ["p99_late_ms", "least_late_ms"],
        [Target("p99_late_ms", "<=", 5)],
        ranks=1,
        environment={"FI_LINKX_RECV_TIMEOUT": "300ms"},
    ),
    *(
        replace(
            row,
            metrics=["kept_percent", "queued", RATE],
            targets=[Target("kept_percent", ">=", 90), Target("queued", ">=", 20000)],
        )
        for fate in ("frozen", "killed")
        for row in local_and_remote(
            f"{fate}-peer",
            f"A healthy peer beside a {fate} one with 20,000 sends queued",
            f"{fate}-peer --count 20000",
            RATE,
            ranks=3,
        )
    ),
    # Last, because the packet filter that it leaves would slow other rows.
    Row(
        "failover",
        "A stream of mixed sizes while each of two rails is black-holed in turn",
        "trace --size 256K --window 64 --millis 3600000",
        ["linkx", "lnx"],
        ["median_stall_ms", "worst_stall_ms", "uncut_stall_ms", "worst_regain_ms"],
        [
            Target("median_stall_ms", "<=", 25),
            Target("worst_stall_ms", "<=", 50),
            Target("worst_regain_ms", "<=", 1000),
        ],
        rails=EQUAL_RAILS,
        cuts_rails=True,
    ),
]

ROWS = [*MULTI_RAIL, *FAST_PATHS, *FEATURES, *sweeps(), *SCALE, *FAULTS]
