"""Reading and writing a saved experiment."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ._core import MAX_FILE_BYTES

if sys.platform == "win32":
    import threading

    _SAVING = threading.Lock()

    @contextmanager
    def _alone_in(folder: Path) -> Iterator[None]:
        """Windows can neither lock nor sync a folder."""
        with _SAVING:
            yield

else:
    import fcntl

    @contextmanager
    def _alone_in(folder: Path) -> Iterator[None]:
        """Keeps other savers out of the folder, and syncs it after, so that a rename outlasts a power cut."""
        handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
            os.fsync(handle)
        finally:
            os.close(handle)


def write_atomically(path: str | os.PathLike[str], text_over: Callable[[Path], str]) -> None:
    """Whatever happens, the path holds its old contents or all of the new.

    `text_over` makes those, with no other saver about.
    """
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path is {str(path)!r}, but its folder does not exist")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    with _alone_in(target.parent):
        _refuse_irregular(target)
        if target.exists() and not (
            target.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH) and os.access(target, os.W_OK)
        ):
            raise PermissionError(f"path is {str(path)!r}, which is read-only")
        text = text_over(target)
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


def _refuse_irregular(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"path is {str(path)!r}, which is not a regular file")


def read_limited(path: str | os.PathLike[str]) -> bytes:
    source = Path(path)
    _refuse_irregular(source)
    if (size := source.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{source} has {size} bytes; the limit for a saved experiment is {MAX_FILE_BYTES}")
    # Some editors add a byte-order mark.
    return source.read_bytes().removeprefix(b"\xef\xbb\xbf")
