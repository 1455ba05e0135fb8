"""The algorithms and their options. docs/algorithms.md says which to choose."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._checks import floats, number

BY_NAME: dict[str, type["Algorithm"]] = {}


@dataclass(frozen=True)
class _Options:
    def _fields(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: _plain(name, value) for name, value in values.items()}

    def __repr__(self) -> str:
        changed = [field.name for field in fields(self) if getattr(self, field.name) != field.default]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"


def _plain(name: str, value: Any) -> Any:
    """What JSON can carry; the core checks it against the option's type."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Grid):
        return {"kind": value.kind, **value._fields()}
    if value is None or isinstance(value, str | bool | tuple):
        return value
    real = number(name, value)
    return int(real) if real.is_integer() and abs(real) < 2**63 else real


class Algorithm(_Options):
    name: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is not None:
            cls.name = name
            BY_NAME[name] = cls

    @property
    def uses_threshold(self) -> bool:
        """Whether `threshold` and `recommend` apply to it."""
        return True


class Grid(_Options):
    """The times at which a lazy or sticky LεBAI recommends anew."""

    kind: ClassVar[str]


@dataclass(frozen=True, repr=False)
class ConstantGrid(Grid):
    """Multiples of `start`."""

    kind = "constant"
    start: int = 10


@dataclass(frozen=True, repr=False)
class GeometricGrid(Grid):
    """T_i = ⌊(1 + growth)·T_(i−1)⌋."""

    kind = "geometric"
    start: int = 10
    growth: float = 0.2


@dataclass(frozen=True, repr=False)
class DecreasingGrid(Grid):
    """T_i = ⌈(1 + growth/ln(i+1))·T_(i−1)⌉."""

    kind = "decreasing"
    start: int = 10
    growth: float = 0.2


@dataclass(frozen=True, repr=False)
class BernoulliGrid(Grid):
    """Each round with this probability."""

    kind = "bernoulli"
    probability: float = 0.1


@dataclass(frozen=True, repr=False)
class Batched(Algorithm, name="batched"):
    """The fewest samples with a proof, and the only algorithm for an unknown σ."""

    max_batches: int | None = None
    batch_size: int | None = None
    first_batch: int | None = None

    @property
    def uses_threshold(self) -> bool:
        return False


@dataclass(frozen=True, repr=False)
class LeBAI(Algorithm, name="lebai"):
    """LεBAI (Jourdan and Degenne, 2022). The defaults are those of the paper's experiments."""

    tracking: Literal["C", "D"] = "C"
    forced_exploration: bool = True
    leader: Literal["recommended", "furthest"] = "recommended"
    """z̃: the answer that sampling works for."""
    bonus: Literal["log", "theorem", "none"] = "log"
    """f: 2 ln t, the theorem's, or 0."""
    mu_bound: float | None = None
    """M ≥ ‖μ‖₂, which caps the bonus."""
    start: Literal["all", "basis"] = "all"
    """The arms that are pulled once at the start."""
    update: Literal["every-round", "lazy", "sticky"] = "every-round"
    grid: Grid | None = None
    """For a lazy or sticky update; `ConstantGrid()` by default."""
    screening: bool = True
    """False scans every answer in every round: slower, with the same decisions."""


@dataclass(frozen=True, repr=False)
class Uniform(Algorithm, name="uniform"):
    """Every arm in turn."""


@dataclass(frozen=True, repr=False)
class Fixed(Algorithm, name="fixed"):
    """Tracks the optimal weights of the true μ, so it runs only in a simulation."""


@dataclass(frozen=True, repr=False)
class EpsTaS(Algorithm, name="eps-tas"):
    """ε-Track-and-Stop (Garivier and Kaufmann, 2021)."""

    tracking: Literal["C", "D"] = "D"


@dataclass(frozen=True, repr=False)
class StickyTaS(Algorithm, name="sticky-tas"):
    """An approximation of Sticky Track-and-Stop (Degenne and Koolen, 2019)."""


@dataclass(frozen=True, repr=False)
class LeTT(Algorithm, name="lett"):
    """LεTT (Jourdan, 2024). `slack` is the ε that sampling uses, if not the problem's."""

    slack: float | None = None


@dataclass(frozen=True, repr=False, init=False)
class SpectralTaS(Algorithm):
    """SpectralTaS (Kocák and Garivier, 2021), for independent arms whose means have μᵀ·laplacian·μ ≤ bound."""

    name = "spectral-tas"
    laplacian: tuple[tuple[float, ...], ...]
    bound: float

    def __init__(self, laplacian: ArrayLike, bound: float) -> None:
        matrix = floats("laplacian", laplacian, 2)
        if not np.isfinite(matrix).all():
            raise ValueError("laplacian holds NaN or infinity")
        object.__setattr__(self, "laplacian", tuple(map(tuple, matrix.tolist())))
        object.__setattr__(self, "bound", number("bound", bound))

    def __repr__(self) -> str:
        return f"SpectralTaS({len(self.laplacian)} nodes, bound={self.bound})"


@dataclass(frozen=True, repr=False)
class _Exact(Algorithm):
    """An algorithm for exact identification, in one of three forms."""

    stopping: Literal["modified", "original"] = "modified"
    """Our ε stopping rule, or its own, which is never certified."""
    eps_aware: bool = False
    """Whether sampling too follows the recommendation and the ε margins."""

    @property
    def uses_threshold(self) -> bool:
        return self.stopping != "original"


class LazyTaS(_Exact, name="lazy-tas"):
    """Lazy Track-and-Stop (Jedra and Proutière, 2020)."""


class LinGame(_Exact, name="lingame"):
    """LinGame (Degenne, Ménard, Shang and Valko, 2020)."""


class DKM(_Exact, name="dkm"):
    """The linear version of Degenne, Koolen and Ménard (2019)."""


class LinGapE(_Exact, name="lingape"):
    """LinGapE (Xu, Honda and Sugiyama, 2018)."""


class XYStatic(_Exact, name="xy-static"):
    """XY-Static (Soare, Lazaric and Munos, 2014)."""


class XYAdaptive(_Exact, name="xy-adaptive"):
    """XY-Adaptive (Soare, Lazaric and Munos, 2014)."""


class RAGE(_Exact, name="rage"):
    """RAGE (Fiez, Jain, Jamieson and Ratliff, 2019)."""


def resolve(algorithm: "str | Algorithm") -> Algorithm:
    """The object for a name, with its default options."""
    if isinstance(algorithm, Algorithm):
        return algorithm
    if isinstance(algorithm, str) and algorithm in BY_NAME:
        return BY_NAME[algorithm]()
    raise ValueError(
        f"algorithm is {algorithm!r}; it must be an object from fast.algorithms or one of {', '.join(BY_NAME)}"
    )
