"""The plain formulas in pure NumPy: slow, short, and sharing no code with the Rust core that they check."""

from .design import characteristic_bracket
from .evalues import BatchData, Bets, EValue
from .lebai import AdaHedge, LeBAI
from .model import Model
from .paired import bounded_e_values, student_e_values
from .thresholds import calibration, threshold

__all__ = [
    "AdaHedge",
    "BatchData",
    "Bets",
    "EValue",
    "LeBAI",
    "Model",
    "bounded_e_values",
    "calibration",
    "characteristic_bracket",
    "student_e_values",
    "threshold",
]
