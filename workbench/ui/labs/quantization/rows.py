"""An array as the quantisation lab sees it: rows along one axis, and its values ranked by size."""

import numpy as np

from workbench.ir.dtypes import Array


class Rows:
    """All of an array of float32 or float64: no sample will do, as a few outliers decide much."""

    def __init__(self, x: Array, axis: int) -> None:
        self.shape, self.axis = x.shape, axis % x.ndim
        self.values = np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])
        self._places: dict[int, tuple[int, int]] = {}

    def place_of(self, rank: int) -> tuple[int, int]:
        """The row and the place of the value at this rank by size. 1 is the largest, or a NaN."""
        if rank not in self._places:
            # Sizes sort as their bits do, with NaN last.
            sizes = np.abs(self.values).reshape(-1).view(f"u{self.values.itemsize}")
            size = np.partition(sizes, -rank)[-rank]
            at = np.flatnonzero(sizes == size)[rank - 1 - np.count_nonzero(sizes > size)]
            self._places[rank] = divmod(int(at), int(self.values.shape[1]))
        return self._places[rank]

    def index_of(self, row: int, place: int) -> list[int]:
        """The same value's index in the array."""
        others = self.shape[: self.axis] + self.shape[self.axis + 1 :]
        index = [int(i) for i in np.unravel_index(row, others)]
        return [*index[: self.axis], place, *index[self.axis :]]

    def with_outlier(self, at: tuple[int, int], factor: int) -> Array:
        if factor == 1:
            return self.values
        values = self.values.copy()
        with np.errstate(over="ignore", invalid="ignore"):
            values[at] *= factor
        return values
