"""Whole runs under each instruction set, against the plainest."""

import json
import subprocess
import sys

import numpy as np
import pytest

from support import python

RUNS = """
    import json
    shapes = [(2, 4), (4, 7), (7, 30), (13, 21), (21, 260)]
    instances = [fast.instances.sphere(d, k) for d, k in shapes] + [fast.Instance(np.eye(19), np.arange(19) / 9)]
    traces = [fast.run(it, 0.01, 1e-9, max_samples=len(it.arms) + 30, seed=0, trace=True).trace for it in instances]
    times = [fast.characteristic_time(each, 0.05, tolerance=1e-8).value for each in instances]
    print(json.dumps([fast.instruction_set(), [trace.evidence.tolist() for trace in traces], times]))
"""


@pytest.mark.parametrize("cap", ["avx2", "best"])
def test_it_agrees_with_the_baseline(cap, monkeypatch):
    def under(name):
        monkeypatch.setenv("LEPSBAI_FAST_SIMD", name)
        return json.loads(python(RUNS))

    (plain, *expected), (used, *found) = under("baseline"), under(cap)
    if used == plain:
        pytest.skip("this processor has only the baseline")
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-7)


@pytest.mark.linux
def test_import_leaves_huge_pages_alone():
    def setting(code):
        code += "; print([line for line in open('/proc/self/status') if 'THP' in line])"
        # An earlier import in this process would be inherited, so the child first turns them on.
        code = "import ctypes; ctypes.CDLL(None).prctl(41, 0, 0, 0, 0); " + code
        return subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout

    assert setting("import lepsbai_fast") == setting("pass")
