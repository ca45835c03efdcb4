"""Text files as people and spreadsheets save them."""

import csv
import gzip
import io
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer

from viewsphere.support.errors import UserError
from viewsphere.support.files import write_bytes

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Table:
    #: Each row's text by column. A column with no value in any row is left out.
    rows: list[dict[str, str]]
    notes: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.rows[0] if any(row[name] != "-" for row in self.rows)]

    def __str__(self) -> str:
        lines = [dict(zip(self.columns, self.columns, strict=True)), *self.rows]
        widths = {name: max(len(line[name]) for line in lines) for name in self.columns}
        text = ["  ".join(line[name].ljust(width) for name, width in widths.items()).rstrip() for line in lines]
        return "\n".join([*text, *self.notes])


def fold(name: str) -> str:
    """The form in which names are compared: spacing, letter case and Unicode composition aside."""
    return unicodedata.normalize("NFC", " ".join(name.split())).lower()


def read_text(path: Path) -> str:
    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    readings = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Its own favourite can be cp1252 for valid UTF-8 that has few letters beyond ASCII.
    text = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=None)
    if text is None:
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return str(text)


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and cells of each row below the first one that names the `required` columns."""
    text = read_text(path)
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=False)
        try:
            for row in rows:
                header = [fold(cell) for cell in row]
                if set(required) <= set(header):
                    yield from _body(path, header, ((rows.line_num, row) for row in rows))
                    return
        except csv.Error as error:
            raise UserError(f"{path}, line {rows.line_num}: {error}.") from error
    raise UserError(f"{path} needs a header row that names the columns: {', '.join(required)}.")


def _body(path: Path, header: list[str], rows: Iterable[tuple[int, list[str]]]) -> Iterator[tuple[int, dict[str, str]]]:
    if twice := sorted({name for name in header if name and header.count(name) > 1}):
        raise UserError(f"{path} has two columns named {twice[0]!r}. Remove one.")
    for line, row in rows:
        cells = list(map(str.strip, row))
        if any(cells[len(header) :]):
            raise UserError(f"{path}, line {line}: more cells than columns. Put quotes around text with a separator.")
        if any(cells) and (fold(cells[0]) != header[0] or list(map(fold, cells)) != header):
            yield line, dict(zip(header, map(_unescaped, cells) if "'" in "".join(cells) else cells, strict=False))


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_STARTS) else cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which no spreadsheet takes a user's text for a formula."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(header)
    for row in rows:
        table.writerow(f"'{c}" if isinstance(c, str) and c.startswith(_FORMULA_STARTS) else c for c in row)
    write_bytes(path, text.getvalue().encode("utf-8-sig", errors="replace"))
