"""Files and folders are filled under a hidden name, so that they appear whole or not at all."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield an unused name beside `path`. Whatever has not been renamed from it is then removed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            draft.unlink()
