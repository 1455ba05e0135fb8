"""Reading and writing a saved experiment."""

import os
import secrets
import shutil
from pathlib import Path

from ._core import MAX_FILE_BYTES


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Whatever happens, the path holds either its old contents or all of the new."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path is {str(path)!r}, but its folder does not exist")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_limited(path: str | os.PathLike[str]) -> bytes:
    source = Path(path)
    if source.exists() and not source.is_file():
        raise ValueError(f"path is {str(path)!r}, which is not a regular file")
    if (size := source.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{source} has {size} bytes; the limit for a saved experiment is {MAX_FILE_BYTES}")
    # Some editors add a byte-order mark.
    return source.read_bytes().removeprefix(b"\xef\xbb\xbf")
