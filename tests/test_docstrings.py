"""Every public call explains each argument, and has an example that runs."""

import doctest
import inspect
import re

import numpy as np
import pytest
from matplotlib import pyplot

import lepsbai_fast as fast

# Users get these from calls, and do not make them.
RETURNED = {
    "Algorithm",
    "Batch",
    "CharacteristicTime",
    "Comparison",
    "Grid",
    "Plan",
    "Result",
    "State",
    "Study",
    "Trace",
}


def public_calls():
    members = {name: getattr(fast, name) for name in fast.__all__}
    for module in (fast.algorithms, fast.instances, fast.plots):
        members |= {name: it for name, it in vars(module).items() if getattr(it, "__module__", "") == module.__name__}
    for name, member in members.items():
        if name.startswith("_") or not callable(member) or name == "resolve":
            continue
        if name not in RETURNED:
            yield pytest.param(member, id=name)
        for key, method in inspect.getmembers(member, inspect.isroutine) if inspect.isclass(member) else []:
            if not key.startswith("_"):
                yield pytest.param(method, id=f"{name}.{key}")


@pytest.mark.parametrize("call", list(public_calls()))
def test_a_call_is_explained_and_its_example_runs(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prose, _, example = call.__doc__.partition("Example:")
    parameters = [it for it in inspect.signature(call).parameters.values() if it.name != "self"]
    assert [it.name for it in parameters if not re.search(rf"\b{it.name}\b", prose)] == []
    assert all(it.annotation is not it.empty and it.kind != it.VAR_KEYWORD for it in parameters)
    names = vars(fast.algorithms) | {
        "np": np,
        "fast": fast,
        "experiment": fast.Experiment(fast.Options(["red", "green", "blue"]), 1, 0.05, fast.Gaussian()),
        "result": fast.run(fast.instances.hard(), 0.05, 0.1),
        "study": fast.simulate(fast.instances.hard(), 0.05, 0.1, runs=50),
    }
    outcome = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(example, names, "example", None, 0))
    pyplot.close("all")
    assert (outcome.attempted > 0, outcome.failed) == (True, 0)


def test_a_result_is_read_only():
    result = fast.run(fast.instances.hard(), 0.05, 0.1)
    for name in ("certified", "certifed"):
        with pytest.raises(AttributeError):
            setattr(result, name, True)
    assert not result.means.flags.writeable
