"""Never two writers of one output. The kernel holds the locks, so they end with the process, however that ends."""

import errno
import fcntl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from viewsphere.support.errors import UserError
from viewsphere.support.files import remove_partials


def _lock_file(folder: Path, marker: str) -> Path:
    return folder / f".{marker}.lock"


def has_lock(file_names: Iterable[str]) -> bool:
    """Whether the folder that holds these files is the output of any command."""
    return any(name.startswith(".") and name.endswith(".json.lock") for name in file_names)


def is_output_of(folder: Path, marker: str) -> bool:
    """Whether the command whose record is the file `marker` has started on this folder."""
    return _lock_file(folder, marker).exists() or (folder / marker).exists()


def adopt(folder: Path, marker: str) -> Path:
    """Mark `folder` as an output whose record is the file `marker`. One that holds other files is refused."""
    # Listed before the mark is looked for: another process makes its mark before any other file.
    has_files = folder.is_dir() and any(not entry.name.startswith(".") for entry in folder.iterdir())
    if has_files and not is_output_of(folder, marker):
        raise UserError(f"{folder} already holds other files. Choose an empty or new folder for --out.")
    folder.mkdir(parents=True, exist_ok=True)
    (lock_file := _lock_file(folder, marker)).touch()
    return lock_file


@dataclass(frozen=True)
class Claim:
    """Byte 0 of the lock file guards the folder's record, and byte n + 1 its slot n."""

    folder: Path
    lock: TextIO

    def take(self, slots: Sequence[int] | None) -> None:
        """None takes every slot."""
        for length, start in [(0, 1)] if slots is None else [(1, slot + 1) for slot in slots]:
            try:
                fcntl.lockf(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.EAGAIN):
                    raise UserError(f"{self.folder} is on a file system without locks: {error.strerror}.") from error
                raise UserError(
                    f"Another process is writing {self.folder}. Wait for it, or choose another --out."
                ) from None

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Wait until no holder of other slots is changing the record."""
        fcntl.lockf(self.lock, fcntl.LOCK_EX, 1, 0)
        try:
            yield
        finally:
            fcntl.lockf(self.lock, fcntl.LOCK_UN, 1, 0)


@contextmanager
def claiming(folder: Path, marker: str, slots: Sequence[int] | None = None) -> Iterator[Claim]:
    """Be the only writer of `folder`, or of some numbered slots in it."""
    with adopt(folder, marker).open("a") as lock:
        claim = Claim(folder, lock)
        claim.take(slots)
        if slots is None:
            remove_partials(folder)
        yield claim
