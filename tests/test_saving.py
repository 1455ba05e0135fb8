"""Nothing is lost: not across a save, a crash, a later release or any order of calls."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import lepsbai_fast as fast
from support import LIVE_NAMES, bernoulli, finish, python

FIXTURES = Path(__file__).parent / "fixtures"

STEPS = """
    import sys
    algorithm, first, last, source, target = sys.argv[1:]
    hard = fast.instances.hard()
    experiment = fast.Experiment(hard.arms, 0.001, 1e-9, hard.noise, algorithm=algorithm, seed=1)
    experiment = fast.Experiment.load(source) if source else experiment
    for step in range(int(first), int(last)):
        experiment.ask(1 + step % 4)
        if step > 2:
            batch = experiment.pending[step % 2]
            experiment.tell(batch.arms, np.random.default_rng(step).normal(hard.arms[batch.arms, 0]), batch)
    experiment.save(target)
"""


@pytest.mark.parametrize("algorithm", ["batched", "lebai", "xy-static"])
def test_a_new_process_goes_on_identically(algorithm, tmp_path):
    whole, half, resumed = (tmp_path / name for name in ("whole", "half", "resumed"))
    python(STEPS, algorithm, 0, 200, "", whole)
    python(STEPS, algorithm, 0, 100, "", half)
    python(STEPS, algorithm, 100, 200, half, resumed)
    assert len(json.loads(half.read_text())["pending"]) == 3
    assert whole.read_text() == resumed.read_text()


def test_a_kill_during_save_leaves_a_whole_file(tmp_path):
    code = """
import sys, numpy as np, lepsbai_fast as fast
experiment = fast.Experiment(np.eye(2), 0, 1e-9, fast.Gaussian(1), model_check=False)
experiment.add_batch(np.arange(200_000) % 2, np.random.default_rng(0).standard_normal(200_000))
while True:
    experiment.save(sys.argv[1])
    print(flush=True)
"""
    path = tmp_path / "experiment.json"
    for delay in np.linspace(0, 0.03, 6):
        with subprocess.Popen([sys.executable, "-c", code, path], stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.kill()
        assert fast.Experiment.load(path).result().samples == 200_000


def test_a_failed_save_leaves_the_earlier_file_and_no_litter(tmp_path, monkeypatch):
    experiment, path = fast.Experiment(np.eye(2), 0, 0.1, fast.Gaussian(1)), tmp_path / "experiment.json"
    experiment.save(path)
    earlier = path.read_text()
    experiment.ask()
    monkeypatch.setattr("os.fsync", lambda _: open(tmp_path / "no" / "disk"))  # noqa: SIM115
    with pytest.raises(FileNotFoundError):
        experiment.save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == (earlier, [path])


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda text: text[: len(text) // 2], "not a whole saved experiment"),
        (lambda text: "", "not a whole saved experiment"),
        (lambda text: '{"a": 1}', "not a whole saved experiment"),
        (lambda text: text.replace('"version":1', '"version":3'), "version 3.*upgrade"),
        (lambda text: text.replace('"delta":0.05', '"delta":7'), "delta"),
        (lambda text: text.replace('{"ask":{"batch":1', '{"ask":{"batch":9'), "damaged"),
        (lambda text: text.replace('"columns":{"colour":[', '"columns":{"colour":[1,'), "damaged"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(damage, reason, tmp_path):
    path = tmp_path / "damaged.json"
    path.write_text(damage((FIXTURES / "version-1-running.json").read_text()))
    with pytest.raises(ValueError, match=reason):
        fast.Experiment.load(path)


def test_threads_that_tell_and_save_lose_nothing(tmp_path):
    for attempt in range(25):
        experiment, path = fast.Experiment(np.eye(2), 0, 1e-9, fast.Gaussian(1)), tmp_path / str(attempt)

        def tell_and_save(batch, experiment=experiment, path=path):
            experiment.tell(batch.arms, np.arange(len(batch)) / 9, batch)
            experiment.save(path)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(tell_and_save, [experiment.ask(8) for _ in range(8)]))
        assert fast.Experiment.load(path).result().samples == 64


def test_save_refuses_to_replace_measurements_that_it_lacks(tmp_path):
    fresh, path = fast.Experiment(np.eye(2), 0, 0.1, fast.Gaussian(1)), tmp_path / "experiment.json"
    fresh.save(path)
    first, second = fast.Experiment.load(path), fast.Experiment.load(path)
    first.add_batch([0], [1.0])
    second.add_batch([1], [2.0])
    first.save(path)
    for other in (second, fresh):
        with pytest.raises(ValueError, match=r"measurements that this experiment lacks.*overwrite=True"):
            other.save(path)
    assert fast.Experiment.load(path) == first
    second.save(path, overwrite=True)
    assert fast.Experiment.load(path) == second


@pytest.mark.linux
def test_save_refuses_odd_targets_and_syncs_the_folder(tmp_path, monkeypatch):
    experiment, path, synced = fast.Experiment(np.eye(2), 0, 0.1, fast.Gaussian(1)), tmp_path / "experiment.json", []
    monkeypatch.setattr("os.fsync", lambda handle: synced.append(os.fstat(handle).st_ino))
    experiment.save(path)
    assert synced == [path.stat().st_ino, tmp_path.stat().st_ino]
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        experiment.save(path, overwrite=True)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="not a regular file"):
        experiment.save(tmp_path / "pipe", overwrite=True)


@pytest.mark.linux
def test_ctrl_c_during_a_long_tell_applies_nothing():
    code = """
    import signal
    experiment = fast.Experiment(np.eye(2), 0, 1e-9, fast.Gaussian(1))
    arms, values = experiment.ask(4 * 10**6).arms, np.random.default_rng(0).standard_normal(4 * 10**6)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.005)
    try:
        experiment.tell(arms, values)
    except KeyboardInterrupt:
        print(experiment.result().samples, len(experiment.pending[0]))
    """
    assert python(code) == "0 4000000"


def test_load_runs_no_formula(tmp_path):
    marker, path = tmp_path / "ran", tmp_path / "experiment.json"
    saved = json.loads((FIXTURES / "version-1-running.json").read_text())
    saved["notes"]["arms"]["formula"] = f"I(open({str(marker)!r}, 'w').write('x'))"
    path.write_text(json.dumps(saved))
    fast.Experiment.load(path).ask().to_frame()
    assert not marker.exists()


def test_version_1_files_open_whole():
    running = fast.Experiment.load(FIXTURES / "version-1-running.json")
    result = running.result()
    assert (result.status, result.counts.tolist()) == ("running", [10, 12, 10, 8])
    assert [(batch.id, batch.counts.tolist()) for batch in running.pending] == [
        (2, [0, 1, 0, 1]),
        (3, [1, 1, 0, 0]),
    ]
    assert list(result.to_frame()["colour"]) == ["red", "red", "blue", "blue"]
    measure = bernoulli([0.2, 0.4, 0.5, 0.7], 0)
    for batch in running.pending:
        running.tell(batch.arms, measure(batch.arms), batch)
    assert finish(running, measure).name == "colour=blue, size=2"

    stopped = fast.Experiment.load(FIXTURES / "version-1-stopped.json").result()
    assert (stopped.answer, stopped.certified, stopped.samples, stopped.certified_eps) == (
        1,
        True,
        8,
        0.014986515248892829,
    )
    rejected = fast.Experiment.load(FIXTURES / "version-1-rejected.json").result()
    assert (rejected.status, rejected.samples) == ("model-rejected", 5)
    # The file does not list its basis, which must be chosen again among tied arms.
    from_basis = fast.Experiment.load(FIXTURES / "version-1-basis.json").result()
    assert (from_basis.answer, from_basis.certified_eps) == (13, pytest.approx(6.761696791509166))


def test_version_2_files_open_whole():
    def opened(name):
        experiment = fast.Experiment.load(FIXTURES / f"version-2-{name}.json")
        return experiment, experiment.result()

    revised, result = opened("revised")
    rows = revised.to_frame()
    assert (result.status, result.counts.tolist()) == ("running", [10, 8, 4, 5])
    assert rows["corrected_from"].dropna().tolist() == [612.0]
    assert [len(batch) for batch in revised.pending] == [3]
    assert "lead" not in set(revised.ask(20).to_frame()["name"])

    shares, result = opened("shares")
    assert (result.status, result.counts.tolist(), len(shares.pending)) == ("running", [650, 402, 672], 1)

    race, result = opened("race")
    assert (result.status, result.samples, len(race.pending)) == ("running", 17, 1)
    assert race.to_frame()["item"].iloc[0] == "question 0"

    for name, chosen, samples in [("top", [3, 2], 12), ("above", [3, 2], 13), ("two-batches", [3], 32)]:
        result = opened(name)[1]
        assert (result.certified, list(result.chosen), result.samples) == (True, chosen, samples)


class Bookkeeping(RuleBasedStateMachine):
    """Keeps its own books beside an experiment that is saved and loaded, and a twin that never is."""

    @initialize(
        algorithm=st.sampled_from(["batched"] * 16 + LIVE_NAMES),
        budget=st.sampled_from([None, 60]),
        linear=st.booleans(),
        is_exact=st.booleans(),
    )
    def start(self, algorithm, budget, linear, is_exact):
        arms = [[1, 0], [0, 1], [1, 1]] if linear else np.eye(3)
        options = {"algorithm": algorithm, "max_samples": budget, "seed": 1, "exact_model": is_exact}
        self.both = [fast.Experiment(arms, 0.3, 0.1, fast.Gaussian(1), **options) for _ in range(2)]
        self.rng, self.open, self.budget, self.verdict = np.random.default_rng(0), {}, budget, None
        self.counts, self.sums, self.width = np.zeros(3, int), np.zeros(3), len(arms[0])
        self.may_retire = algorithm == "batched"

    def measure(self, arms):
        values = 0.5 * (1 + arms) + self.rng.standard_normal(len(arms))
        np.add.at(self.counts, arms, 1)
        np.add.at(self.sums, arms, values)
        return values

    def totals(self, arms):
        return [np.bincount(arms, weights, len(self.counts)) for weights in (None, self.measure(arms))]

    def call(self, method, *arguments, **options):
        return [getattr(experiment, method)(*arguments, **options) for experiment in self.both]

    def has_room(self):
        return not self.both[0].done and self.counts.sum() + sum(map(len, self.open.values())) < (self.budget or np.inf)

    @precondition(has_room)
    @rule(size=st.sampled_from([None, 1, 2, 7, 40]))
    def ask(self, size):
        batch, twin = self.call("ask", size)
        assert batch == twin
        self.open[batch.id] = batch.arms

    @precondition(has_room)
    @rule(visitors=st.integers(0, 9))
    def traffic(self, visitors):
        batch, _ = self.call("ask_shares")
        self.call("tell_totals", *self.totals(self.rng.choice(len(self.counts), visitors, p=batch.shares)), batch=batch)

    @precondition(lambda self: self.open)
    @rule(data=st.data(), how=st.sampled_from(["tell", "sheet", "totals", "drop"]), whole=st.booleans())
    def reply(self, data, how, whole):
        batch = data.draw(st.sampled_from(sorted(self.open)))
        sheet = next(it for it in self.both[0].pending if it.id == batch).to_frame()[: None if whole else 1]
        arms, self.open[batch] = sheet["arm"].to_numpy(), sorted(self.open[batch])
        for arm in arms:
            self.open[batch].remove(arm)
        if how == "totals":
            self.call("tell_totals", *self.totals(arms), batch=batch)
        elif how == "sheet":
            self.call("tell", sheet.assign(value=self.measure(arms))[::-1])
        else:
            self.call(how, arms, *[self.measure(arms)] if how == "tell" else [], batch=batch)
        self.open = {batch: arms for batch, arms in self.open.items() if len(arms)}

    @rule(arms=st.lists(st.integers(0, 2), max_size=6), fixed=st.booleans(), as_totals=st.booleans())
    def add(self, arms, fixed, as_totals):
        arms = np.array(arms, int)
        method, data = ("add_totals", self.totals(arms)) if as_totals else ("add_batch", [arms, self.measure(arms)])
        self.call(method, *data, fixed_design=fixed)

    @precondition(lambda self: self.counts.any())
    @rule(data=st.data())
    def correct(self, data):
        rows = self.both[0].to_frame()
        row = rows.iloc[[data.draw(st.integers(0, len(rows) - 1))]]
        try:
            self.call("correct", row.assign(value=row["value"] + 0.5))
        except ValueError as error:
            assert "was told as a total" in str(error)  # noqa: PT017
        else:
            self.sums[row["arm"].item()] += 0.5
            self.verdict = None

    @precondition(lambda self: self.may_retire)
    @rule(arm=st.integers(0, 2))
    def retire(self, arm):
        self.call("retire", arm)
        self.open = {batch: rest for batch, arms in self.open.items() if (rest := [it for it in arms if it != arm])}
        self.may_retire, self.verdict = False, None

    @precondition(lambda self: len(self.counts) == 3)
    @rule()
    def add_options(self):
        self.call("add_options", np.eye(self.width + 1)[-1:])
        self.counts, self.sums, self.verdict = np.r_[self.counts, 0], np.r_[self.sums, 0], None

    @precondition(lambda self: self.budget)
    @rule()
    def extend(self):
        self.budget += 15
        self.call("extend", self.budget)

    @rule()
    def refused(self):
        with pytest.raises(ValueError, match=r"awaits only|not awaited|could belong"):
            self.both[0].tell([0] * 500, [0] * 500)

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            self.both[0].save(Path(folder) / "saved.json")
            self.both[0] = fast.Experiment.load(Path(folder) / "saved.json")

    @invariant()
    def the_books_agree(self):
        experiment, result = self.both[0], self.both[0].result()
        assert experiment == self.both[1]
        assert result == self.both[1].result()
        np.testing.assert_array_equal(result.counts, self.counts)
        assert {batch.id: sorted(batch.arms) for batch in experiment.pending} == {
            batch: sorted(arms) for batch, arms in self.open.items()
        }
        rows = experiment.to_frame()
        sums = np.bincount(rows["arm"], rows["value"] * rows.get("count", 1), len(self.sums))
        np.testing.assert_allclose(sums, self.sums, atol=1e-9)
        assert self.verdict in (None, (result.status, result.answer, result.certified_eps))
        if result.status == "stopped":
            self.verdict = result.status, result.answer, result.certified_eps
        assert experiment.done or self.open or self.has_room()


TestBookkeeping = Bookkeeping.TestCase
TestBookkeeping.settings = settings(max_examples=100, stateful_step_count=40)


@pytest.mark.parametrize("later_batches", [0, 1, 6])
def test_a_load_that_skips_the_scout_finds_what_running_it_would(tmp_path, later_batches):
    instance, rng, path = fast.instances.factorial([4, 5, 6]), np.random.default_rng(0), tmp_path / "e.json"
    experiment = fast.Experiment(instance.arms, 0.05, 1e-4, instance.noise, seed=0)
    while later_batches >= 0:
        experiment.tell(arms := experiment.ask().arms, rng.normal(instance.arms[arms] @ instance.mu))
        experiment.save(path)
        later_batches -= "scouted" in path.read_text()
    noted, file = fast.Experiment.load(path), json.loads(path.read_text())
    path.write_text(json.dumps(file | {"log": [event for event in file["log"] if "scouted" not in event]}))
    states = [
        (it.result().evidence, it.result().message, it.ask().counts.tolist())
        for it in (experiment, noted, fast.Experiment.load(path))
    ]
    assert states[0] == states[1] == states[2]


@pytest.mark.parametrize("change", ["none", "extend", "retire", "correct"])
@pytest.mark.parametrize("exact_model", [True, False])
def test_a_load_that_recalls_a_budgets_aims_finds_what_working_them_out_would(tmp_path, exact_model, change):
    instance, rng, path = fast.instances.factorial([3, 4]), np.random.default_rng(0), tmp_path / "e.json"
    experiment = fast.Experiment(
        instance.arms, 0.001, 1e-6, fast.Gaussian(4), max_samples=3000, exact_model=exact_model, seed=0
    )
    for batch in range(14):
        experiment.tell(arms := experiment.ask(100).arms, rng.normal(instance.arms[arms] @ instance.mu, 4))
        if batch == 5 and change == "extend":
            experiment.extend(4000)
        elif batch == 5 and change == "retire":
            experiment.retire(3)
        elif batch == 5 and change == "correct":
            experiment.correct(experiment.to_frame().head(1).assign(value=9.0))
    experiment.save(path)
    noted, file = fast.Experiment.load(path), json.loads(path.read_text())
    assert any(event["surveyed"]["extra"] > 0 for event in file["log"] if "surveyed" in event)
    # A correction names its value by the number of an event, so the notes are made void and not removed.
    void = {"surveyed": {"samples": 0, "room": 0, "extra": 0}}
    path.write_text(json.dumps(file | {"log": [void if "surveyed" in event else event for event in file["log"]]}))
    states = [
        (it.result().evidence, it.result().certified_eps, it.ask().counts.tolist())
        for it in (experiment, noted, fast.Experiment.load(path))
    ]
    assert states[0] == states[1] == states[2]


@pytest.mark.parametrize("change", ["none", "correct", "remodel"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda it: None,
        lambda it: it | {"memory": it["memory"][:-3]},
        lambda it: it | {"memory": [2**63, *it["memory"][1:]]},
        lambda it: it | {"events": it["events"] - 2},
        lambda it: it | {"events": 10**9},
    ],
)
def test_a_load_without_a_fitting_checkpoint_finds_what_one_with_it_would(tmp_path, damage, change):
    # So many answers get a shortlist, which numbers them anew.
    rng, path = np.random.default_rng(0), tmp_path / "e.json"
    arms, answers = rng.standard_normal((12, 5)), rng.standard_normal((5000, 5))
    experiment = fast.Experiment(arms, 0.001, 1e-9, fast.Gaussian(1), answers=answers, algorithm="lebai", seed=0)
    for batch in range(20):
        experiment.tell(asked := experiment.ask(120).arms, rng.normal(arms[asked, 0]))
        if batch == 9 and change == "correct":
            experiment.correct(experiment.to_frame().head(1).assign(value=1.0))
        elif batch == 9 and change == "remodel":
            experiment = experiment.with_model(arms, answers=answers[:4500])
    experiment.save(path)
    noted, file = fast.Experiment.load(path), json.loads(path.read_text())
    path.write_text(json.dumps(file | {"checkpoint": damage(file["checkpoint"])}))
    states = [
        (it.result().evidence, it.result(trace=True).trace.evidence.tolist(), it.ask(50).counts.tolist())
        for it in (experiment, noted, fast.Experiment.load(path))
    ]
    assert states[0] == states[1] == states[2]
