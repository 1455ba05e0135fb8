"""What a certificate is to say."""

from dataclasses import dataclass
from typing import Any

from ._checks import number, whole
from ._labels import ArmLabels


@dataclass(frozen=True)
class Best:
    """One answer that is within ε of the best.

    Args:
        control: An answer, by name or index, to keep unless another is shown to be at least as good.

    Example:
        >>> fast.Best(control="old page")
        Best(control='old page')
    """

    control: Any = None

    def _encode(self, answers: ArmLabels) -> dict[str, Any]:
        if self.control is None:
            return {"kind": "best"}
        return {"kind": "control", "option": answers.one("control", self.control)}


@dataclass(frozen=True)
class Top:
    """Several answers, each within ε of the m-th best.

    Args:
        m: How many to choose.

    Example:
        >>> fast.run(fast.Instance(np.eye(4), [0, 5, 9, 1]), 0.1, 0.05, question=fast.Top(2)).chosen
        [2, 1]
    """

    m: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "m", whole("m", self.m, 1))

    def _encode(self, answers: ArmLabels) -> dict[str, Any]:
        return {"kind": "top", "m": self.m}


@dataclass(frozen=True)
class Above:
    """Every answer that is more than ε better than a level, and none that is more than ε worse.

    When minimising, better is lower. A multiplicative ε is a share of the level.

    Args:
        level: The level, as a number. It needs absolute means, so batch levels cannot be adjusted for.
        option: Or the answer, by name or index, whose mean is the level. It is never chosen itself.

    Example:
        >>> fast.run(fast.Instance(np.eye(4), [0, 5, 9, 1]), 0.1, 0.05, question=fast.Above(3)).chosen
        [2, 1]
    """

    level: float | None = None
    option: Any = None

    def __post_init__(self) -> None:
        if (self.level is None) == (self.option is None):
            raise ValueError("Above needs either a level, as in Above(0.9), or an option, as in Above(option='old')")
        if self.level is not None:
            object.__setattr__(self, "level", number("level", self.level))

    def _encode(self, answers: ArmLabels) -> dict[str, Any]:
        if self.option is None:
            return {"kind": "above-level", "level": self.level}
        return {"kind": "above-option", "option": answers.one("option", self.option)}


Question = Best | Top | Above
BEST = Best()


def encode_question(question: Any, answers: ArmLabels) -> dict[str, Any]:
    if not isinstance(question, Question):
        raise TypeError(f"question is {question!r}; it must be fast.Best(), fast.Top(m) or fast.Above(...)")
    return question._encode(answers)
