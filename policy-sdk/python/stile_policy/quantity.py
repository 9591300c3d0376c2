"""Kubernetes quantities, held exactly."""

import re
from dataclasses import dataclass, field

from .error import PolicyError

UNIT = 10**9
BINARY = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
SYNTAX = re.compile(r"\s*([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d{1,9})|([KMGTPE]i|[numkMGTPE]))?\s*", re.ASCII)


@dataclass(frozen=True, order=True)
class Quantity:
    """An amount such as `500m` or `1.5Gi`. Quantities compare by value, so `0.5` equals `500m`."""

    nanos: int = 0
    _binary: bool = field(default=False, compare=False, repr=False)

    @staticmethod
    def parse(value: str | float) -> "Quantity":
        text = str(value)
        parts = SYNTAX.fullmatch(text)
        if not parts:
            raise PolicyError(f'"{text[:64]}" is not a quantity such as 500m, 1.5Gi or 2')
        sign, whole, fraction, exponent, suffix = parts.groups("")
        binary = suffix in BINARY
        digits = int(whole + fraction) * (1024 ** (BINARY.index(suffix) + 1) if binary else 1)
        power = int(exponent or 0) + (9 if binary else DECIMAL.index(suffix) * 3) - len(fraction)
        # Beyond these bounds a power changes nothing but the cost. A fraction of a billionth rounds up.
        nanos = digits * 10 ** min(power, 40) if power >= 0 else -(-digits // 10 ** min(-power, len(text) + 20))
        if binary:
            nanos = min(nanos, (2**63 - 1) * UNIT)
        elif nanos >= 2**127:
            raise PolicyError(f'"{text[:64]}" is too large: the limit is 1e29')
        return Quantity(-nanos if sign == "-" else nanos, binary)

    def __add__(self, other: "Quantity") -> "Quantity":
        return Quantity(self.nanos + other.nanos, self._binary or other._binary)

    def __mul__(self, factor: "Quantity") -> "Quantity":
        """Rounded toward zero at the ninth decimal."""
        product = self.nanos * factor.nanos
        return Quantity(product // UNIT if product >= 0 else -(-product // UNIT), self._binary)

    def __str__(self) -> str:
        """The canonical form: no fraction, and the largest suffix that allows that."""
        if self.nanos == 0:
            return "0"
        binary = self._binary and self.nanos % (1024 * UNIT) == 0
        value, step, suffixes = (self.nanos // (1024 * UNIT), 1024, BINARY) if binary else (self.nanos, 1000, DECIMAL)
        index = 0
        while value % step == 0 and index + 1 < len(suffixes):
            value, index = value // step, index + 1
        return f"{value}{suffixes[index]}"
