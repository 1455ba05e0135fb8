"""What to measure next, and when to stop: ε-best-answer identification in transductive linear bandits."""

from . import algorithms, instances, plots
from ._batch import Batch
from ._characteristic import CharacteristicTime, characteristic_time
from ._compare import Comparison, compare
from ._core import __version__, instruction_set
from ._experiment import Experiment
from ._identify import identify
from ._instance import Instance
from ._noise import Bernoulli, Bounded, Gaussian
from ._options import Options
from ._plan import Plan, plan
from ._questions import Above, Best, Top
from ._result import Result, Trace
from ._run import run
from ._simulate import simulate
from ._study import Study

__all__ = [
    "Above",
    "Batch",
    "Bernoulli",
    "Best",
    "Bounded",
    "CharacteristicTime",
    "Comparison",
    "Experiment",
    "Gaussian",
    "Instance",
    "Options",
    "Plan",
    "Result",
    "Study",
    "Top",
    "Trace",
    "__version__",
    "algorithms",
    "characteristic_time",
    "compare",
    "identify",
    "instances",
    "instruction_set",
    "plan",
    "plots",
    "run",
    "simulate",
]
