"""The `lepsbai` command: a thin layer over `Experiment`."""

import json
import sys
from collections.abc import Sequence

from .parser import build_parser

_OUR_WORDS = {
    "add them with fixed_design=True": "pass --fixed-design",
    "exact_model=True": "--exact-model",
    "drop(experiment.pending[0])": "`lepsbai drop`",
    "correct()": "`lepsbai correct`",
    "retire()": "`lepsbai retire`",
    "see result()": "see `lepsbai status`",
    "ask_shares": "`lepsbai ask --shares`",
    "with_model()": "with_model(), in Python,",
    "sums_of_squares is": "a sum_of_squares column is",
    "max_samples": "--max-samples",
}


def _reworded(text: str) -> str:
    for theirs, ours in _OUR_WORDS.items():
        text = text.replace(theirs, ours)
    return text


def main(words: Sequence[str] | None = None) -> int:
    """The exit code is 0 for success, 1 for bad input, 2 for a bad command line and 130 for Ctrl-C."""
    arguments = build_parser().parse_args(words)
    try:
        outcome = arguments.command(arguments)
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        is_system = isinstance(error, OSError) and error.strerror and error.filename
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and is_system else str(error)
        cause = " ".join(_reworded(cause or "there is not enough memory").split())
        print(f"lepsbai: {cause}", file=sys.stderr)
        if arguments.json:
            print(json.dumps({"error": cause}))
        return 1
    if arguments.json:
        print(json.dumps(outcome.fields | {"message": _reworded(outcome.message)}, allow_nan=False))
    elif outcome.sheet is not None:
        sys.stdout.buffer.write(outcome.sheet)
        sys.stdout.flush()
        print(outcome.message, file=sys.stderr)
    else:
        text = "\n\n".join(filter(None, [_reworded(outcome.message), outcome.table]))
        print(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
    return 0
