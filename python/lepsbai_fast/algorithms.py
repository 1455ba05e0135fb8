"""The algorithms and their options. docs/algorithms.md says which to choose."""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from ._checks import floats, number
from ._own_rule import State

Start = Literal["all", "basis"]

BY_NAME: dict[str, type[Algorithm]] = {}


class _Options:
    def _fields(self) -> dict[str, Any]:
        values = {it.name: getattr(self, it.name) for it in fields(cast(Any, self))}
        return {name: _plain(name, value) for name, value in values.items()}

    def __repr__(self) -> str:
        changed = [it.name for it in fields(cast(Any, self)) if getattr(self, it.name) != it.default]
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
    """What `algorithm` takes, besides a name."""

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
    """Multiples of `start`.

    Example:
        >>> rule = LeBAI(update="lazy", grid=ConstantGrid(20))
    """

    kind = "constant"
    start: int = 10


@dataclass(frozen=True, repr=False)
class GeometricGrid(Grid):
    """T_i = ⌊(1 + `growth`)·T_(i−1)⌋, from T_0 = `start`.

    Example:
        >>> rule = LeBAI(update="lazy", grid=GeometricGrid(growth=0.5))
    """

    kind = "geometric"
    start: int = 10
    growth: float = 0.2


@dataclass(frozen=True, repr=False)
class DecreasingGrid(Grid):
    """T_i = ⌈(1 + `growth`/ln(i+1))·T_(i−1)⌉, from T_0 = `start`.

    Example:
        >>> rule = LeBAI(update="lazy", grid=DecreasingGrid())
    """

    kind = "decreasing"
    start: int = 10
    growth: float = 0.2


@dataclass(frozen=True, repr=False)
class BernoulliGrid(Grid):
    """Each round with this `probability`.

    Example:
        >>> rule = LeBAI(update="sticky", grid=BernoulliGrid(0.05))
    """

    kind = "bernoulli"
    probability: float = 0.1


@dataclass(frozen=True, repr=False)
class Batched(Algorithm, name="batched"):
    """The fewest samples with a proof, and the only algorithm for an unknown σ, shared items or other questions.

    Args:
        max_batches: The most batches that may be asked for. The last is sized to end in a certificate.
        batch_size: The size of every batch.
        first_batch: The size of the first batch alone.

    Example:
        >>> fast.run(fast.Instance(np.eye(3), [0, 0, 1]), 0.1, 0.05, algorithm=Batched(max_batches=2)).certified
        True
    """

    max_batches: int | None = None
    batch_size: int | None = None
    first_batch: int | None = None

    @property
    def uses_threshold(self) -> bool:
        return False


@dataclass(frozen=True, repr=False)
class LeBAI(Algorithm, name="lebai"):
    """LεBAI (Jourdan and Degenne, 2022). The defaults are those of the paper's experiments.

    Args:
        tracking: "C" follows the sum of the weights, and "D" the present ones.
        forced_exploration: Whether 1/(tK) is mixed into the weights.
        leader: z̃, the answer that sampling works for. The paper's theorem has "furthest".
        bonus: f, the scale of the optimism: 2 ln t, the theorem's, or 0.
        mu_bound: M ≥ ‖μ‖₂, which caps the bonus at 4M²L².
        start: The arms that are pulled once at the start: all, or a basis, for K ≫ d.
        update: "lazy" recommends and tests only on the `grid`; "sticky" recommends on it, and tests every round.
        grid: For a lazy or sticky update; `ConstantGrid()` by default.
        screening: False scans every answer and factorises every arm in every round: slower, with the same decisions.

    Example:
        >>> result = fast.run(fast.instances.hard(), 0.05, 0.1, algorithm=LeBAI(tracking="D"))
    """

    tracking: Literal["C", "D"] = "C"
    forced_exploration: bool = True
    leader: Literal["recommended", "furthest"] = "recommended"
    bonus: Literal["log", "theorem", "none"] = "log"
    mu_bound: float | None = None
    start: Start = "all"
    update: Literal["every-round", "lazy", "sticky"] = "every-round"
    grid: Grid | None = None
    screening: bool = True


@dataclass(frozen=True, repr=False)
class _Sequential(Algorithm):
    start: Start = field(default="all", kw_only=True)


class Rule(Algorithm):
    """A sampling rule of your own, in NumPy. Rust keeps the estimates, the draws, the recommendation and the stop.

    A subclass writes `pulls`, and may keep state in its attributes: a simulation works on a copy of it for each block
    of runs. A study repeats from its seed as a whole, and its runs do not replay alone.

    Attributes:
        start: The arms that are pulled once before the rule is asked: "all", or a "basis".
        drops_finished: Whether runs that have ended lose their rows. That is quicker, but any state that the rule
            keeps must then be indexed by `state.runs`.

    Example:
        >>> class LeastPulled(Rule):
        ...     def pulls(self, state, rng):
        ...         return state.counts.argmin(axis=1)
        >>> study = fast.simulate(fast.instances.hard(), 0.05, 0.1, runs=20, algorithm=LeastPulled())
    """

    name = "own"
    start: Start = "all"
    drops_finished: bool = False

    def pulls(self, state: State, rng: np.random.Generator) -> ArrayLike:
        """An arm for each run.

        Args:
            state: A `State`, with a row for each run.
            rng: The only source of randomness that keeps a study repeatable.

        Example:
            >>> class Leader(Rule):
            ...     def pulls(self, state, rng):
            ...         return np.where(rng.random(len(state)) < 0.5, state.leader, state.rival)
        """
        raise NotImplementedError(f"{type(self).__name__} must define pulls(self, state, rng)")

    def _fields(self) -> dict[str, Any]:
        return {"start": self.start}

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class Uniform(_Sequential, name="uniform"):
    """Every arm in turn, after the pulls of `start`: "all" arms once, or a "basis".

    Example:
        >>> result = fast.run(fast.instances.hard(), 0.05, 0.1, algorithm=Uniform())
    """


@dataclass(frozen=True, repr=False)
class Fixed(_Sequential, name="fixed"):
    """Tracks fixed weights.

    Args:
        weights: One for each arm. By default the optimal ones of the true μ, which only a simulation knows.
        start: The initial pulls: "all" arms once, or a "basis".

    Example:
        >>> result = fast.run(fast.instances.hard(), 0.05, 0.1, algorithm=Fixed([1, 3, 0, 0]))
    """

    weights: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.weights is not None:
            object.__setattr__(
                self, "weights", tuple(number("weights", it) for it in floats("weights", self.weights, 1))
            )


@dataclass(frozen=True, repr=False)
class EpsTaS(_Sequential, name="eps-tas"):
    """ε-Track-and-Stop (Garivier and Kaufmann, 2021). `tracking` and `start` are as for `LeBAI`.

    Example:
        >>> result = fast.run(fast.instances.hard(), 0.05, 0.1, algorithm=EpsTaS(tracking="C"))
    """

    tracking: Literal["C", "D"] = "D"


class StickyTaS(_Sequential, name="sticky-tas"):
    """An approximation of Sticky Track-and-Stop (Degenne and Koolen, 2019). `start` is as for `LeBAI`.

    Example:
        >>> result = fast.run(fast.instances.hard(), 0.05, 0.1, algorithm=StickyTaS())
    """


@dataclass(frozen=True, repr=False)
class LeTT(_Sequential, name="lett"):
    """LεTT (Jourdan, 2024). `slack` is the ε that sampling uses, if not the problem's; `start` is as for `LeBAI`.

    Example:
        >>> result = fast.run(fast.instances.hard(), 0.05, 0.1, algorithm=LeTT(slack=0.1))
    """

    slack: float | None = None


@dataclass(frozen=True, repr=False, init=False)
class SpectralTaS(Algorithm):
    """SpectralTaS (Kocák and Garivier, 2021), for independent arms whose means have μᵀ·`laplacian`·μ ≤ `bound`.

    Example:
        >>> result = fast.run(fast.Instance(np.eye(2), [1, 0]), 0.1, 0.1, algorithm=SpectralTaS([[1, -1], [-1, 1]], 2))
    """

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
    """An algorithm for exact identification, in one of three forms. Each gets the same account of its options."""

    stopping: Literal["modified", "original"] = "modified"
    eps_aware: bool = False
    start: Start | None = field(default=None, kw_only=True)
    _original_start: ClassVar[Start] = "all"

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__(name)
        cls.__doc__ = f"""{cls.__doc__}

    Args:
        stopping: "modified" is our ε stopping rule, and "original" its own, which is never certified.
        eps_aware: Whether sampling too follows the recommendation and the ε margins.
        start: The initial pulls: "all" arms once, or a "basis". By default all; {cls._original_start} if "original".

    Example:
        >>> result = fast.run(fast.instances.hard(), 0.05, 0.1, algorithm={cls.__name__}(eps_aware=True))
    """

    @property
    def uses_threshold(self) -> bool:
        return self.stopping != "original"

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {"start": self.start or ("all" if self.uses_threshold else self._original_start)}


class LazyTaS(_Exact, name="lazy-tas"):
    """Lazy Track-and-Stop (Jedra and Proutière, 2020)."""

    _original_start = "basis"


@dataclass(frozen=True, repr=False)
class LinGame(_Exact, name="lingame"):
    """LinGame (Degenne, Ménard, Shang and Valko, 2020). Without `optimism` its gains get no bonus and no cap."""

    optimism: bool = field(default=True, kw_only=True)


class LinGameC(_Exact, name="lingame-c"):
    """LinGame-C (Degenne, Ménard, Shang and Valko, 2020)."""


class FWS(_Exact, name="fws"):
    """Frank-Wolfe-based Sampling (Wang, Tzeng and Proutière, 2021)."""


class LinTTTS(_Exact, name="lin-ttts"):
    """Top-two Thompson sampling with the cheapest rival as the challenger: L-T3C (Shang, 2021)."""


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

    _original_start = "basis"


def resolve(algorithm: str | Algorithm) -> Algorithm:
    """The object for a name, with its default options."""
    if isinstance(algorithm, Algorithm):
        return algorithm
    if isinstance(algorithm, str) and algorithm in BY_NAME:
        return BY_NAME[algorithm]()
    raise ValueError(
        f"algorithm is {algorithm!r}; it must be an object from fast.algorithms or one of {', '.join(BY_NAME)}"
    )
