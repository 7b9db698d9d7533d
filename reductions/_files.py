"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file. An earlier one stays until this one, complete and on disk, takes its name."""
    if os.path.exists(path) and not os.path.isfile(path):  # Such as /dev/stdout.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # A link keeps pointing at the file.
    draft = target.with_name(f".{target.name[:50]}.{uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    """Write UTF-8, by `replacing`."""
    with replacing(path) as file:
        file.write(text.encode())
