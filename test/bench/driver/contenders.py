"""How each contender is chosen and given its rails."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Contender:
    provider: str = ""
    # As mpi-job names it. Without one, the libfabric API is used directly.
    mpi_transport: str = ""
    # {rails} stands for the row's interfaces.
    environment: dict[str, str] = field(default_factory=dict)


LINKX = {"FI_PROVIDER": "linkx", "FI_LINKX_PROV_LINKS": "shm+tcp:{rails}"}
# A bare provider drives one interface. No row has a faster one than this.
FIRST_RAIL = {"FI_TCP_IFACE": "rail0"}

CONTENDERS = {
    "linkx": Contender("linkx", environment=LINKX),
    "shm": Contender("shm"),
    "tcp": Contender("tcp", environment=FIRST_RAIL),
    "rxm": Contender("tcp;ofi_rxm", environment=FIRST_RAIL),
    # lnx cannot link tcp without rxm.
    "lnx": Contender(
        "lnx", environment={"FI_LNX_PROV_LINKS": "shm+tcp;ofi_rxm:{rails}"}
    ),
    "mpi-linkx": Contender(mpi_transport="ofi", environment=LINKX),
    "mpi-ucx": Contender(mpi_transport="ucx"),
    "mpi-ob1": Contender(mpi_transport="ob1"),
}


def is_rival(name: str) -> bool:
    return not name.endswith("linkx")
