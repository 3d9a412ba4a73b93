"""The test hosts that the run script made, as seen through hostctl."""

from __future__ import annotations

import functools
import os
import subprocess

ETHERNET_HEADER_BYTES = 14
# IPv4, and TCP with timestamps.
TCP_IP_HEADER_BYTES = 20 + 32

shaped_to: dict[int, int] = {}


def command(*arguments: str | int) -> list[str]:
    return [os.environ["HOSTCTL"], *map(str, arguments)]


def control(*arguments: str | int) -> str:
    return subprocess.check_output(command(*arguments), text=True)


def shape(rails: tuple[int, ...]) -> None:
    for rail, mbit in enumerate(rails):
        if shaped_to.get(rail, 0) != mbit:
            control("rate", rail, mbit)
            shaped_to[rail] = mbit


def interfaces(rails: tuple[int, ...]) -> str:
    return ",".join(f"rail{rail}" for rail in range(len(rails)))


@functools.cache
def frame_bytes() -> tuple[int, int]:
    """A full frame's TCP payload, and what the shaper charges for it."""
    mtu = int(control("on", 0, "cat", "/sys/class/net/rail0/mtu"))
    return mtu - TCP_IP_HEADER_BYTES, mtu + ETHERNET_HEADER_BYTES


def payload_mb_per_s(rails: tuple[int, ...]) -> float:
    payload, charged = frame_bytes()
    return sum(rails) / 8 * payload / charged
