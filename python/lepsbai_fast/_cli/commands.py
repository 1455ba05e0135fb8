"""What each command does. Its docstring is its help."""

import math
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import _plan
from .._cells import cell, shown
from .._display import extra, text_table
from .._experiment import Experiment
from .._noise import Bernoulli, Bounded, Gaussian, Noise
from .._options import Options
from .._questions import Above, Best, Question, Top
from .._replies import read_sheet
from ..algorithms import Batched
from . import sheets, tables
from .sheets import Sheet

COLUMNS = ("value", "count", "sum", "sum_of_squares", "item")
_SHOWN_ROWS = 20


class Outcome(NamedTuple):
    message: str
    fields: dict[str, Any]
    table: str = ""
    sheet: bytes | None = None
    """For standard output."""


def _noise(given: Namespace) -> Noise:
    if (given.noise == "bounded") != (given.low is not None) or (given.low is None) != (given.high is None):
        raise ValueError("--low and --high go with --noise bounded, which needs both")
    if given.sigma is not None and given.noise != "gaussian":
        raise ValueError("--sigma goes only with --noise gaussian")
    if given.noise == "bounded":
        return Bounded(given.low, given.high)
    return Gaussian(given.sigma) if given.noise == "gaussian" else Bernoulli()


def _question(given: Namespace) -> Question:
    if sum(it is not None for it in (given.control, given.top, given.above, given.above_option)) > 1:
        raise ValueError("give only one of --control, --top, --above and --above-option")
    if given.above is not None or given.above_option is not None:
        return Above(given.above, given.above_option)
    return Best(given.control) if given.top is None else Top(given.top)


def _goal(given: Namespace) -> dict[str, Any]:
    shared = ("eps", "delta", "optimality", "minimize", "exact_model", "population", "seed")
    own = {"noise": _noise(given), "question": _question(given), "model_check": not given.no_model_check}
    return {key: getattr(given, key) for key in shared} | own


def _design(given: Namespace) -> dict[str, Any]:
    limits = given.max_batches, given.batch_size, given.first_batch
    if given.algorithm != "batched" and limits != (None, None, None):
        raise ValueError("--max-batches, --batch-size and --first-batch go only with --algorithm batched")
    return _goal(given) | {
        "algorithm": Batched(*limits) if given.algorithm == "batched" else given.algorithm,
        "answers": given.answers and tables.options(given.answers, given.formula, given.columns)[0],
        "items": tables.items(given.items),
        **{key: getattr(given, key) for key in ("threshold", "recommend", "max_samples")},
    }


@contextmanager
def _locked(name: str) -> Iterator[Path]:
    path = Path(name).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"the folder of {name} does not exist")
    with extra("filelock", "cli").FileLock(path.with_name(f".{path.name}.lock")):
        yield path


@contextmanager
def _changing(name: str) -> Iterator[Experiment]:
    """No other command comes between the load and the save."""
    Path(name).stat()
    with _locked(name) as path:
        experiment = Experiment.load(path)
        yield experiment
        experiment.save(path)


def _records(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, map(_finite, row), strict=True)) for row in zip(*columns.values(), strict=True)]


def _finite(value: Any) -> Any:
    """JSON has no infinity, so a limit that is not known is null."""
    value = cell(value)
    return None if isinstance(value, float) and math.isinf(value) else value


def _standing(experiment: Experiment, lead: str = "", with_table: bool = False) -> Outcome:
    result, pending = experiment.result(), experiment.pending
    names = ("status", "certified", "certified_eps", "samples", "batches", "answer", "name", "rival_name", "forecast")
    fields = {key: _finite(getattr(result, key)) for key in (*names, "forecast_high", "assumes_model")}
    fields |= {"chosen": result.chosen_names, "pending": [{"batch": it.id, "awaited": len(it)} for it in pending]}
    awaited = f" {sum(map(len, pending)):,} measurements are awaited." if any(map(len, pending)) else ""
    if not with_table:
        return Outcome(lead + result.message + awaited, fields)
    columns = result._columns()
    return Outcome(
        lead + result.message + awaited,
        fields | {"answers": _records(columns)},
        text_table(result._table(_SHOWN_ROWS)) * bool(result.samples),
    )


def _written(columns: Mapping[str, Sequence[Any]], output: str | None, message: str) -> Outcome:
    data = sheets.encode(columns, output)
    if output is not None:
        # A sheet that is there already may hold measurements.
        with Path(output).open("xb") as file:
            file.write(data)
    return Outcome(message, {"rows": _records(columns)}, sheet=data if output is None else None)


def _read_reply(experiment: Experiment, name: str) -> Sheet:
    return sheets.read(name, ["batch", "arm", "slot", *COLUMNS, *experiment._known.known])


def _with_values(sheet: Sheet, heading: str = "value") -> dict[str, Any]:
    return sheet.columns | {"value": tables.numbers(sheet, heading)}


def _totals(sheet: Sheet, arms: Any, count: int, headings: Sequence[str], is_binary: bool) -> tuple[Any, Any, Any]:
    """The counts, the sums and perhaps the squares, with an entry for each of `count` arms."""
    if len(set(arms)) < len(arms):
        raise ValueError("the sheet has two rows of totals for one option; give each option once")
    columns = []
    for heading, is_whole in zip(headings, (True, is_binary, is_binary), strict=True):
        cells = sheet.columns.get(sheets.plain(heading), [None])
        if heading == headings[2] and set(cells) == {None}:
            break
        values = (tables.whole_numbers if is_whole else tables.numbers)(sheet, heading)
        if np.isnan(values).any():
            raise ValueError(f"the {heading} in row {sheet.lines[np.isnan(values).argmax()]} is blank")
        columns.append(np.zeros(count))
        columns[-1][arms] = values
    return columns[0], columns[1], columns[2] if len(columns) > 2 else None


def plan(given: Namespace) -> Outcome:
    """Say what an experiment will take, before any data."""
    options, means = tables.options(given.options, given.formula, given.columns, given.means)
    guess = {"means": means, "sigma": given.spread, "correlation": given.correlation, "size": given.size}
    if given.noise == "gaussian" and given.sigma is None and given.spread is None:
        raise ValueError("--spread is needed: a guess at the standard deviation of one measurement")
    found = _plan.plan(options, **guess, **_design(given))
    fields = {key: _finite(getattr(found, key)) for key in ("samples", "samples_high", "batches", "reachable_eps")}
    return Outcome(found.message, fields | {"chance": found.chance()})


def new(given: Namespace) -> Outcome:
    """Start an experiment."""
    options, _ = tables.options(given.options, given.formula, given.columns)
    experiment = Experiment(options, **_design(given))
    with _locked(given.file) as path:
        if path.exists():
            raise ValueError(f"{given.file} exists already; give another name, or delete it first")
        experiment.save(path)
    listed = "; ".join(options.names[:12]) + "; ..." * (len(options) > 12)
    return Outcome(f"Started, with {len(options):,} options: {listed}", {"options": options.names})


def ask(given: Namespace) -> Outcome:
    """Write a worksheet of what to measure next."""
    if given.shares + given.pending + (given.size is not None) > 1 or (given.least_share and not given.shares):
        raise ValueError("give only one of --size, --shares and --pending; --least-share goes with --shares")
    with _changing(given.file) as experiment:
        if given.pending:
            batches = experiment.pending
        else:
            batches = [experiment.ask_shares(given.least_share) if given.shares else experiment.ask(given.size)]
        if not batches:
            raise ValueError("nothing is awaited")
        frame = extra("pandas", "cli").concat([batch.to_frame() for batch in batches])
        if "share" in frame:
            frame = frame.assign(count=None, sum=None, sum_of_squares=None)
        which = "count and sum columns" if "share" in frame else "value column"
        ids = ", ".join(str(batch.id) for batch in batches)
        return _written(frame.to_dict("list"), given.output, f"Batch {ids}: {len(frame):,} rows. Fill in the {which}.")


def tell(given: Namespace) -> Outcome:
    """Take a worksheet that is filled in. Blank rows stay open."""
    with _changing(given.file) as experiment:
        sheet, before, known = _read_reply(experiment, given.sheet), experiment.result().samples, experiment._known
        if "value" in sheet.columns or not {"count", "sum"} <= sheet.columns.keys():
            experiment.tell(_with_values(sheet), batch=given.batch)
        else:
            ids = {given.batch, *(tables.whole_numbers(sheet, "batch") if "batch" in sheet.columns else [])} - {None}
            if len(ids) > 1:
                raise ValueError("the totals are of more than one batch; tell them one at a time")
            rows, order = read_sheet(sheet.columns, None, known, None, lambda _: True, needs_values=False)
            sheet = Sheet(
                {key: [cells[row] for row in order] for key, cells in sheet.columns.items()},
                [sheet.lines[row] for row in order],
            )
            is_binary = experiment._guarantee.settings["noise"]["kind"] == "bernoulli"
            totals = _totals(sheet, rows.arms, known.count, COLUMNS[1:4], is_binary)
            experiment.tell_totals(*totals, batch=next(iter(ids), None))
        if (taken := experiment.result().samples - before) == 0 and "value" in sheet.columns:
            raise ValueError(f"{given.sheet} has no values; fill in its 'value' column, and save it")
    return _standing(experiment, f"Took {taken:,} measurements. ")


def status(given: Namespace) -> Outcome:
    """Say where things stand."""
    return _standing(Experiment.load(given.file), with_table=True)


def report(given: Namespace) -> Outcome:
    """Write a report to hand on, as one HTML file."""
    Experiment.load(given.file).result().report(given.page)
    return Outcome(f"Wrote {given.page}.", {"page": given.page})


def correct(given: Namespace) -> Outcome:
    """Replace values that were told wrongly."""
    with _changing(given.file) as experiment:
        experiment.correct(_with_values(_read_reply(experiment, given.sheet)))
    return _standing(experiment)


def drop(given: Namespace) -> Outcome:
    """Give up measurements that will not come, for a reason that has nothing to do with their values."""
    with _changing(given.file) as experiment:
        batches = [batch for batch in experiment.pending if given.batch in (None, batch.id)]
        if given.sheet is not None:
            columns = _read_reply(experiment, given.sheet).columns
            blank = [
                row
                for row in range(len(next(iter(columns.values()))))
                if "value" not in columns or columns["value"][row] is None
            ]
            if not blank:
                raise ValueError(f"every row of {given.sheet} has a value, so there is nothing to drop")
            experiment.drop({key: [cells[row] for row in blank] for key, cells in columns.items()}, given.batch)
        elif len(batches) != 1:
            raise ValueError(
                f"give a sheet, or --batch with one of the open batches: {[it.id for it in experiment.pending]}"
            )
        elif len(batches[0]):
            experiment.drop(batches[0])
        else:
            nothing = np.zeros(experiment._known.count)
            experiment.tell_totals(nothing, nothing, nothing, batches[0])
    return _standing(experiment)


def retire(given: Namespace) -> Outcome:
    """Take out an option that cannot be run."""
    with _changing(given.file) as experiment:
        experiment.retire(given.option)
    return _standing(experiment)


def extend(given: Namespace) -> Outcome:
    """Raise the budget."""
    with _changing(given.file) as experiment:
        experiment.extend(given.max_samples)
    return _standing(experiment)


def export(given: Namespace) -> Outcome:
    """Write every measurement as a sheet."""
    frame = Experiment.load(given.file).to_frame()
    return _written(frame.to_dict("list"), given.output, f"{len(frame):,} rows.")


def analyse(given: Namespace) -> Outcome:
    """Say what a finished table shows, from its rows or its totals."""
    value, *totals, item = (sheets.plain(getattr(given, key)) for key in COLUMNS)
    sheet = sheets.read(given.sheet, [*given.by, value, *totals, item])
    if set(totals[:2]) <= sheet.columns.keys() and value in sheet.columns:
        raise ValueError(
            f"the sheet has both {value!r} and totals; delete one, or say --value or --sum with another heading"
        )
    is_rows = not set(totals[:2]) <= sheet.columns.keys()
    values = tables.numbers(sheet, value) if is_rows else None
    factors = tables.factors(sheet, list(map(sheets.plain, given.by)), given.formula)
    labels = list(zip(*factors.values(), strict=True))
    distinct = sorted(set(labels), key=lambda label: [(isinstance(it, str), it) for it in label if it is not None])
    for heading, cells in factors.items():
        tables.refuse_near_twins(heading, cells)
    options = Options(dict(zip(factors, zip(*distinct, strict=True), strict=True)), given.formula)
    arms = np.array([*map({label: arm for arm, label in enumerate(distinct)}.get, labels)])
    items = [shown(it) for it in sheet.columns[item]] if is_rows and item in sheet.columns else None
    given.seed = given.seed or 0
    experiment = Experiment(options, **_goal(given), items=items and sorted(set(items)))
    if values is None:
        experiment.add_totals(
            *_totals(sheet, arms, len(options), totals, given.noise == "bernoulli"), fixed_design=given.fixed_design
        )
    else:
        rows = {"arm": arms, "name": [options.names[arm] for arm in arms], "value": values}
        experiment.add_batch(rows | ({"item": items} if items else {}), fixed_design=given.fixed_design)
    if given.report is not None:
        experiment.result().report(given.report)
    blanks = 0 if values is None else int(np.isnan(values).sum())
    return _standing(experiment, f"{blanks:,} rows have no value, and are left out. " * bool(blanks), with_table=True)
