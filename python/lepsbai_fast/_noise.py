"""What is known of the noise."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._checks import floats, number

Shape = Literal["two-point", "skewed", "centred"]


@dataclass(frozen=True, init=False)
class Gaussian:
    """Gaussian noise: `sigma` is a number, one number per arm, or left out if it is unknown."""

    sigma: float | tuple[float, ...] | None

    def __init__(self, sigma: ArrayLike | None = None) -> None:
        values: list[float] = [] if sigma is None else floats("sigma", sigma, 1).tolist()
        for value in values:
            if not 0 < value < np.inf:
                raise ValueError(f"sigma is {value}; it must be positive and finite")
        object.__setattr__(self, "sigma", None if sigma is None else tuple(values) if np.ndim(sigma) else values[0])

    def _encode(self) -> dict[str, Any]:
        return {"kind": "gaussian", "sigma": [self.sigma] if isinstance(self.sigma, float) else self.sigma}


@dataclass(frozen=True)
class Bounded:
    """Outcomes in [low, high], of any distribution. A simulation draws from the `shape`."""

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
    """Outcomes of 0 and 1."""

    def _encode(self) -> dict[str, Any]:
        return {"kind": "bernoulli"}


Noise = Gaussian | Bounded | Bernoulli


def encode_noise(name: str, noise: Any) -> dict[str, Any]:
    if not isinstance(noise, Noise):
        raise TypeError(f"{name} is {noise!r}; it must be fast.Gaussian(...), fast.Bounded(...) or fast.Bernoulli()")
    return noise._encode()
