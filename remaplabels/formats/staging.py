"""Writing a label and the files beside it so that each appears whole or not at all."""

from __future__ import annotations

import contextlib
import filecmp
import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

PART = ".remaplabels-part"  # ends the name of each hidden folder
_PROCESS = uuid.uuid4().hex  # The processes of a cluster may have the same id, so this tells them apart.


@contextlib.contextmanager
def staged(path: Path, *, dry_run: bool, reuse: bool) -> Iterator[Path]:
    """A path of the same name, in an empty hidden folder beside ``path``.

    Making and removing the folder takes as long as converting a small mask, so with ``reuse`` it stays for the next.
    """
    parent = path.parent
    if dry_run:
        parent = Path(tempfile.gettempdir())
    if reuse:
        name = f"{_PROCESS}-{os.getpid()}-{threading.get_ident()}"
    else:
        name = uuid.uuid4().hex
    folder = parent / f".{name}{PART}"
    folder.mkdir(parents=True, exist_ok=reuse)
    try:
        yield folder / path.name
    finally:
        if not reuse or os.listdir(folder):
            shutil.rmtree(folder, ignore_errors=True)


def commit(written: Path, path: Path, outdated: Iterable[Path], *, overwrite: bool, dry_run: bool) -> bool:
    """Move all that was staged into place, and return whether that changes anything.

    ``outdated`` are files that would misdescribe the new one. Without ``overwrite``, nothing that is there may change.
    """
    # The label itself goes last, so that it is never found without what belongs to it.
    sources = sorted(written.parent.iterdir(), key=lambda source: source == written)
    moves = {source: path.with_name(source.name) for source in sources}
    changed = {source: target for source, target in moves.items() if not _has_same_bytes(source, target)}
    new_names = {source.name.lower() for source in sources}  # Some file systems ignore letter case.
    removed = [old for old in outdated if old.name.lower() not in new_names and os.path.lexists(old)]
    if not changed and not removed:
        return False
    for target in [*changed.values(), *removed]:
        if not overwrite and os.path.lexists(target):
            raise FileExistsError(target)
    if dry_run:
        return True
    for source in changed:
        with source.open("rb+") as file:
            os.fsync(file.fileno())
    for source, target in changed.items():
        os.replace(source, target)
    for old in removed:
        old.unlink(missing_ok=True)
    return True


def remove_leftovers(folder: str) -> None:
    """Remove the hidden folders that were kept for reuse, or whose process was killed."""
    for part in Path(folder).glob(f".*{PART}"):
        shutil.rmtree(part, ignore_errors=True)


def _has_same_bytes(source: Path, target: Path) -> bool:
    return target.is_file() and filecmp.cmp(source, target, shallow=False)
