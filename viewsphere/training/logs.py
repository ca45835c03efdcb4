"""A run's metrics, as plain lines and for TensorBoard."""

import json
import shutil
from pathlib import Path
from typing import Any

from viewsphere.support.files import write_bytes

LOG, BOARD = "metrics.jsonl", "tensorboard"


class Logs:
    def __init__(self, folder: Path) -> None:
        self._folder, self._written = folder, 0

    def write(self, lines: list[dict[str, Any]]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        write_bytes(self._folder / LOG, "".join(json.dumps(line) + "\n" for line in lines).encode())
        if not self._written:  # An earlier attempt may have gone past the checkpoint that this one started from.
            shutil.rmtree(self._folder / BOARD, ignore_errors=True)
            self._board = SummaryWriter(str(self._folder / BOARD))
        for line in lines[self._written :]:
            for name in ("loss", "accuracy", "val_accuracy"):
                if name in line:
                    self._board.add_scalar(name, line[name], line["step"])
        self._board.flush()
        self._written = len(lines)

    def close(self) -> None:
        if self._written:
            self._board.close()


def read_log(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (folder / LOG).read_bytes().splitlines()]
