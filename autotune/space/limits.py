"""The limits on a local size, and which sizes meet them. Needs no device."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from autotune.sizes import Size, format_size, three

Sizes = NDArray[np.int64]  # one size a row

AXIS_NAMES = ("first", "second", "third")


@dataclass(frozen=True)
class Limits:
    axes: Size  # bounds each side
    device_group: int  # bounds the product of the sides, for any kernel
    kernel_group: int  # bounds the product, for this kernel
    local_bytes: int  # the device's local memory
    kernel_local_bytes: int = 0  # what the kernel takes of it before any __local argument
    required: Size | None = None  # reqd_work_group_size, three sides
    multiple: int = 1  # advisory

    @property
    def group(self) -> int:
        # A required size runs even where the driver reports a lower kernel limit.
        return self.device_group if self.required else min(self.device_group, self.kernel_group)

    def requiring(self, size: Size | None) -> "Limits":
        """ROCm reports a device limit of 256, and yet runs a required size of up to 1024."""
        if not size:
            return self
        axes, most = tuple(map(max, self.axes, size)), max(self.device_group, math.prod(size))
        return replace(self, required=size, axes=axes, device_group=most)

    def lifted(self) -> "Limits":
        """With only the device bounding the product, as some drivers understate a kernel's."""
        return replace(self, kernel_group=self.device_group)

    def objections(self, local_size: Size, global_size: Size, argument_bytes: int = 0) -> list[str]:
        """Why this launch is illegal; empty if it is legal."""
        found = []
        for name, side, most, whole in zip(
            AXIS_NAMES, local_size, self.axes, global_size, strict=False
        ):
            if side > most:
                found.append(f"{side} exceeds the limit of {most} on the {name} axis")
            if whole % side:
                found.append(f"{side} does not divide the global size {whole} on the {name} axis")
        if (items := math.prod(local_size)) > self.group:
            owner = "device's" if self.group == self.device_group else "kernel's"
            found.append(f"the product is {items}, over the {owner} group limit of {self.group}")
        if self.required and three(local_size) != self.required:
            found.append(f"the kernel requires the size {format_size(self.required)}")
        if (needed := self.kernel_local_bytes + argument_bytes) > self.local_bytes:
            found.append(
                f"it needs {needed} bytes of local memory and the device has {self.local_bytes}"
            )
        return found

    def admits(self, sizes: Sizes) -> NDArray[np.bool_]:
        """Which of these sizes the kernel's own limits allow."""
        fits = self.kernel_local_bytes <= self.local_bytes
        if self.required:
            fits = fits and math.prod(self.required[sizes.shape[1] :]) == 1
            return np.asarray(np.all(sizes == self.required[: sizes.shape[1]], axis=1) & fits)
        return np.asarray(np.less_equal(math.prod(sizes.T), self.group) & fits)

    def sides(self, global_size: Size, free: tuple[bool, ...], split: bool = False) -> list[Sizes]:
        """The sides that each axis allows. One that is `free` need not divide the global size.

        A `split` launch could have any side, but those worth its further parts are powers of two.
        """
        result = []
        for whole, axis_limit, any_side in zip(global_size, self.axes, free, strict=False):
            most = min(axis_limit, self.device_group)
            sides = np.arange(1, most + 1) if any_side else _divisors(whole, most)
            if split:
                sides = np.union1d(sides, 2 ** np.arange(min(most, whole).bit_length()))
            result.append(sides)
        return result


def _divisors(whole: int, most: int) -> Sizes:
    """Ascending. Trial division stops at the limit, so a huge prime costs no more than others."""
    trials = np.arange(1, min(most, math.isqrt(whole)) + 1)
    small = trials[whole % trials == 0].tolist()
    large = [whole // side for side in reversed(small) if side < whole // side <= most]
    return np.array(small + large)


def combine(sides: list[Sizes], most: int) -> Sizes:
    """Every choice of one side per axis with a product up to `most`, in ascending order."""
    items = sides[0][sides[0] <= most]
    columns = [items]
    for axis in sides[1:]:
        counts = axis.searchsorted(most // items, side="right")
        chosen = axis[np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)]
        columns = [*(column.repeat(counts) for column in columns), chosen]
        items = items.repeat(counts) * chosen
    return np.array(columns).T
