"""Objaverse's files: from our cache, from the `objaverse` package's, or else from the Hub."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from viewsphere.assets.downloads.hub import download
from viewsphere.support.errors import UserError, some
from viewsphere.support.files import cache_root

_REPOSITORY = "allenai/objaverse"
_LAYOUT = "hf-objaverse-v1"


class ObjaverseCache:
    def __init__(self, folder: Path | None) -> None:
        self._ours = (folder.expanduser() if folder else cache_root() / "objaverse") / _LAYOUT
        self._folders = (self._ours, Path.home() / ".objaverse" / _LAYOUT)

    def tables(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        """The contents of .json.gz files, one at a time, in no fixed order."""
        missing = []
        for name in names:
            if (table := self._table(name)) is None:
                missing.append(name)
            else:
                yield table
        # A selection made from part of the catalogue could not be repeated.
        if failures := self._download(missing, "fetch Objaverse's catalogue"):
            raise UserError(f"Could not download {some(f'{k} ({v})' for k, v in failures.items())}. Check the network.")
        for name in missing:
            if (table := self._table(name)) is None:
                raise UserError(f"The Hub's {name} cannot be read.")
            yield table

    def _table(self, name: str) -> dict[str, Any] | None:
        for folder in self._folders:
            try:
                return json.loads(gzip.decompress((folder / name).read_bytes()))
            except (OSError, EOFError, ValueError, zlib.error):
                continue  # The package leaves a cut-off table behind when it is interrupted.
        return None

    def meshes(self, names: Sequence[str]) -> dict[str, Path | str]:
        """For each GLB, its path or why there is none."""
        failures = self._download([name for name in names if not self._mesh(name)], "fetch Objaverse")
        return {name: self._mesh(name) or failures.get(name, "it is not a whole GLB file") for name in names}

    def _mesh(self, name: str) -> Path | None:
        for path in (folder / name for folder in self._folders if (folder / name).is_file()):
            with path.open("rb") as file:
                head = file.read(12)
            if head[:4] == b"glTF" and int.from_bytes(head[8:], "little") <= path.stat().st_size:
                return path
        return None

    def _download(self, names: Sequence[str], title: str) -> dict[str, str]:
        for name in names:
            (self._ours / name).unlink(missing_ok=True)  # The client would trust a damaged copy.
        return download(_REPOSITORY, names, self._ours, title)
