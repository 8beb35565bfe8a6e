"""The GPUs that the virtual one can stand for, and the limits that they put on a launch.

The figures are from the tables of compute capabilities in NVIDIA's CUDA C++ Programming Guide.
"""

from dataclasses import dataclass

WARP = 32
SECTOR = 32  # bytes; global memory moves whole ones
BANKS = 32  # of shared memory, each 4 bytes wide


@dataclass(frozen=True)
class Spec:
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    memory: int  # bytes, as are all sizes
    shared_per_multiprocessor: int
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    l2_cache: int
    shared_per_block: int = 48 << 10
    threads_per_block: int = 1024
    block: tuple[int, int, int] = (1024, 1024, 64)
    grid: tuple[int, int, int] = (2**31 - 1, 65535, 65535)
    registers_per_block: int = 65536

    @property
    def shared_opt_in(self) -> int:
        """What a block can have if it asks. The driver keeps 1 KiB of each block's share."""
        return self.shared_per_multiprocessor - 1024


SPECS = {
    "A100": Spec("A100", (8, 0), 108, 80 << 30, 164 << 10, 2048, 32, 40 << 20),
    "L40S": Spec("L40S", (8, 9), 142, 48 << 30, 100 << 10, 1536, 24, 96 << 20),
}


def spec_named(name: str) -> Spec:
    if not isinstance(name, str) or name.upper() not in SPECS:
        raise ValueError(f"The virtual GPU can be {' or '.join(map(repr, SPECS))}; got {name!r}")
    return SPECS[name.upper()]
