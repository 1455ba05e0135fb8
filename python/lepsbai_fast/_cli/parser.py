"""The commands and their options."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from .._core import __version__
from ..algorithms import BY_NAME
from . import commands

_EXAMPLE = """\
  lepsbai new e.json --options options.csv --eps 1 --delta 0.05 --noise gaussian
  lepsbai ask e.json --size 96 > sheet.csv
  lepsbai tell e.json sheet.csv
  lepsbai status e.json
  lepsbai report e.json report.html

Sheets are CSV in UTF-8, or xlsx. The exit code is 0 for success, 1 for bad input and 2 for a bad command line."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"lepsbai: {message}; see `{self.prog} --help`\n")


def _add_goal(add: Callable[..., Any]) -> None:
    add("--eps", type=float, required=True, help="how far behind the best an answer may be")
    add("--delta", type=float, default=0.05, help="the chance of a wrong certificate (default: 0.05)")
    add(
        "--noise",
        type=str.lower,
        choices=["gaussian", "bernoulli", "bounded"],
        required=True,
        help="bernoulli is yes or no",
    )
    add("--sigma", type=float, help="the standard deviation of gaussian noise, if it is known")
    add("--low", type=float, help="the least outcome of bounded noise")
    add("--high", type=float, help="the greatest")
    add(
        "--optimality",
        choices=["additive", "multiplicative"],
        default="additive",
        help="multiplicative: eps is a share",
    )
    add("--minimize", action="store_true", help="less is better")
    add("--control", metavar="NAME", help="keep this option unless another is shown to be as good")
    add("--top", type=int, metavar="M", help="choose the best M")
    add("--above", type=float, metavar="LEVEL", help="choose all that are better than this number")
    add("--above-option", metavar="NAME", help="choose all that are better than this option")
    add("--formula", help="a model that the options share, such as 'ligand + base'; it is run as code")
    add("--exact-model", action="store_true", help="let the certificate rest on the formula")
    add("--population", action="store_true", help="claim about the source of the items, and not the list")
    add("--no-model-check", action="store_true", help="do not check what the certificate assumes")
    add("--seed", type=int, help="fixes the order of measurements and items")


def _add_design(add: Callable[..., Any]) -> None:
    add(
        "--options",
        required=True,
        metavar="SHEET",
        help="a row for each option, named by a 'name' column if it has one",
    )
    add("--columns", nargs="+", metavar="HEADING", help="use only these columns of it")
    add("--answers", metavar="SHEET", help="what may be chosen, if not the options")
    _add_goal(add)
    add("--items", metavar="COUNT|SHEET", help="the items that all options are scored on: a count, or an 'item' column")
    add("--algorithm", choices=sorted(BY_NAME), default="batched", metavar="NAME", help="default: batched")
    add("--threshold", default="auto", metavar="NAME", help="for a sequential algorithm")
    add("--recommend", default="instantaneous-furthest", metavar="NAME", help="for a sequential algorithm")
    add("--max-samples", type=int, metavar="N", help="the budget")
    add("--max-batches", type=int, metavar="N", help="the most rounds; the last is sized to end in a certificate")
    add("--batch-size", type=int, metavar="N", help="the size of every batch")
    add("--first-batch", type=int, metavar="N", help="the size of the first")


def build_parser() -> argparse.ArgumentParser:
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    parser = _Parser(
        "lepsbai", description="What to measure next, and when to stop.", epilog=f"example:\n{_EXAMPLE}", **style
    )
    parser.add_argument("--version", action="version", version=__version__)
    group = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def command(run: Callable[..., Any], example: str, aliases: tuple[str, ...] = ()) -> Callable[..., Any]:
        epilog = f"example:\n  lepsbai {run.__name__} {example}"
        own = group.add_parser(
            run.__name__, aliases=aliases, help=run.__doc__, description=run.__doc__, epilog=epilog, **style
        )
        own.set_defaults(command=run)
        own.add_argument("--json", action="store_true", help="print the outcome as JSON")
        if example.startswith("e.json"):
            own.add_argument("file", help="the experiment")
        return own.add_argument

    add = command(commands.plan, "--options options.csv --eps 1 --noise gaussian --sigma 5 --means guess")
    _add_design(add)
    add("--means", metavar="HEADING", help="a column of the options with a guess at their means; by default they tie")
    add("--spread", type=float, help="a guess at the standard deviation of one measurement")
    add("--correlation", type=float, default=0.0, help="a guess at how alike two options' scores on one item are")
    add("--size", type=int, help="the size of every ask")
    add = command(commands.new, "e.json --options options.csv --eps 1 --delta 0.05 --noise gaussian")
    _add_design(add)
    add = command(commands.ask, "e.json --size 96 --output sheet.xlsx")
    add("--size", type=int, help="this many measurements; by default the algorithm chooses")
    add("--shares", action="store_true", help="shares of a period of traffic, to be told as totals")
    add("--least-share", type=float, default=0.0, help="no option gets less")
    add("--pending", action="store_true", help="ask for nothing new, and write again what is still awaited")
    add("--output", "-o", metavar="SHEET", help="a new .csv or .xlsx file; by default CSV goes to standard output")
    add = command(commands.tell, "e.json sheet.csv")
    add("sheet", help="the worksheet with its 'value' column filled in, or with 'count' and 'sum'")
    add("--batch", type=int, help="the batch, if the sheet does not say and several are open")
    command(commands.status, "e.json --json")
    add = command(commands.report, "e.json report.html")
    add("page", help="the HTML file to write")
    add = command(commands.correct, "e.json sheet.csv")
    add("sheet", help="rows that were told, with their right values")
    add = command(commands.drop, "e.json --batch 0")
    add("sheet", nargs="?", help="a worksheet; its rows that have no value are given up")
    add("--batch", type=int, help="or all that this batch still awaits")
    add = command(commands.retire, "e.json zinc")
    add("option", help="its name")
    add = command(commands.extend, "e.json --max-samples 2000")
    add("--max-samples", type=int, metavar="N", help="the new total; by default there is no limit")
    add = command(commands.export, "e.json --output data.xlsx")
    add("--output", "-o", metavar="SHEET", help="a new .csv or .xlsx file; by default CSV goes to standard output")
    add = command(commands.analyse, "totals.csv --eps 0.01 --noise bernoulli --fixed-design", ("analyze",))
    add("sheet", help="a row for each measurement, with 'name' and 'value'; or for each option, with 'count' and 'sum'")
    _add_goal(add)
    add(
        "--fixed-design", action="store_true", help="the counts were fixed before any value was seen; needed to certify"
    )
    add("--by", nargs="+", default=["name"], metavar="HEADING", help="the columns that say which option a row is")
    for key in commands.COLUMNS:
        add(
            f"--{key.replace('_', '-')}",
            default=key,
            metavar="HEADING",
            help="the column of that name, if it has another",
        )
    add("--report", metavar="PAGE", help="also write this HTML file")
    return parser
