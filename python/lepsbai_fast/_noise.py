"""What is known of the noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._cells import Labels, split
from ._checks import floats, number
from ._labels import ArmLabels

Shape = Literal["two-point", "skewed", "centred"]


@dataclass(frozen=True, init=False)
class Gaussian:
    """Roughly normal noise.

    Args:
        sigma: Its standard deviation: a number, or one for each arm as a list or a labelled mapping or series. If it
            is left out, each arm may have its own, or under an exact model all have one.

    Example:
        >>> fast.Gaussian(5)
        Gaussian(sigma=5.0)
    """

    sigma: float | tuple[float, ...] | None
    _labels: Labels | None = None
    _column: Any = None
    """What the series of σ was called."""

    def __init__(self, sigma: ArrayLike | Mapping[Any, float] | None = None) -> None:
        labels, given = split(sigma)
        values: list[float] = [] if sigma is None else floats("sigma", given, 1).tolist()
        for value in values:
            if not 0 < value < np.inf:
                raise ValueError(f"sigma is {value}; it must be positive and finite")
        object.__setattr__(self, "sigma", None if sigma is None else tuple(values) if np.ndim(given) else values[0])
        object.__setattr__(self, "_labels", labels)
        object.__setattr__(self, "_column", getattr(sigma, "name", None) if labels else None)

    def __repr__(self) -> str:
        sigma: Any = self.sigma
        return f"Gaussian(sigma={dict(zip(self._labels.flat, sigma, strict=True)) if self._labels else sigma})"

    def _encode(self) -> dict[str, Any]:
        return {"kind": "gaussian", "sigma": [self.sigma] if isinstance(self.sigma, float) else self.sigma}


@dataclass(frozen=True)
class Bounded:
    """Outcomes in a known range, of any distribution.

    Args:
        low, high: The ends of the range.
        shape: What a simulation draws: only the two ends; the further end 5% of the time ("skewed"); or the mean
            95% of the time ("centred").

    Example:
        >>> noise = fast.Bounded(0, 100)
    """

    low: float
    high: float
    shape: Shape | None = None

    def __post_init__(self) -> None:
        for name in ("low", "high"):
            object.__setattr__(self, name, number(name, getattr(self, name)))
        if self.low >= self.high:
            raise ValueError(f"low is {self.low}; it must be below high, which is {self.high}")

    def _encode(self) -> dict[str, Any]:
        return {"kind": "bounded", "low": self.low, "high": self.high}


@dataclass(frozen=True)
class Bernoulli:
    """Outcomes of 0 and 1.

    Example:
        >>> noise = fast.Bernoulli()
    """

    def _encode(self) -> dict[str, Any]:
        return {"kind": "bernoulli"}


Noise = Gaussian | Bounded | Bernoulli


def in_order(noise: Noise, known: ArmLabels) -> Noise:
    """`noise` with a labelled σ put in the order of the arms."""
    if isinstance(noise, Gaussian) and noise._labels is not None:
        if len(noise._labels.flat) != known.count:
            raise ValueError(f"sigma has {len(noise._labels.flat)} entries for {known.count} arms")
        return Gaussian(np.array(noise.sigma)[np.argsort(known.places("sigma", noise._labels, column=noise._column))])
    return noise


def encode_noise(name: str, noise: Any) -> dict[str, Any]:
    if not isinstance(noise, Noise):
        raise TypeError(f"{name} is {noise!r}; it must be fast.Gaussian(...), fast.Bounded(...) or fast.Bernoulli()")
    return noise._encode()
