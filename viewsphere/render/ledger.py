"""dataset.json while a data set is being made. Change it only inside `Claim.alone`."""

from pathlib import Path
from typing import Any

from viewsphere.render.card import ATTRIBUTION, CARD, write_card
from viewsphere.render.plan import Plan, Span
from viewsphere.shards.layout import DESCRIPTION, FORMAT_VERSION, finished_shards, read_description
from viewsphere.support.files import remove_partials, write_json
from viewsphere.support.identity import digest, require_same


def stored_description(folder: Path, inputs: dict[str, Any], identity: str | None = None) -> dict[str, Any] | None:
    """None for a new folder. One that was made from other inputs is refused."""
    stored = read_description(folder) if (folder / DESCRIPTION).exists() else None
    if stored and stored["identity"] != (identity or digest(inputs)):
        require_same(folder, {name: stored[name] for name in inputs}, inputs)
    return stored


class Ledger:
    def __init__(self, folder: Path, plan: Plan) -> None:
        self._folder, self._plan, self._inputs = folder, plan, plan.inputs()
        self.identity = digest(self._inputs)
        self._read()

    def _read(self) -> None:
        """A retry never changes a finished shard: the failed spans get further shards, which then own them."""
        stored = stored_description(self._folder, self._inputs, self.identity)
        retries = (
            [[Span(index, range(*ends)) for index, *ends in shard] for shard in stored["retries"]] if stored else []
        )
        self._set_shards(self._plan.shards + retries)

    def _set_shards(self, shards: list[list[Span]]) -> None:
        self._shards = shards
        self._owners = {span: number for number, spans in enumerate(shards) for span in spans}

    def __len__(self) -> int:
        return len(self._shards)

    def spans(self, number: int) -> list[Span]:
        return [span for span in self._shards[number] if self._owners[span] == number]

    def _entries(self) -> dict[int, dict[str, Any]]:
        return finished_shards(self._folder, len(self), self.identity)

    def _failures(self, entries: dict[int, dict[str, Any]]) -> dict[Span, str]:
        spans = ((span, entry) for number, entry in entries.items() if entry["failed"] for span in self.spans(number))
        reasons = {span: entry["failed"].get(self._plan.objects[span.object_index].id) for span, entry in spans}
        return {span: reason for span, reason in reasons.items() if reason}

    def add_retries(self) -> None:
        by_shard: dict[int, list[Span]] = {}
        for span in self._failures(self._entries()):
            by_shard.setdefault(self._owners[span], []).append(span)
        self._set_shards(self._shards + list(by_shard.values()))
        self._write()

    def update(self) -> bool:
        """Record the shards that are finished now, and return whether that is all of them."""
        self._read()
        return self._write()

    def _write(self) -> bool:
        entries, plan = self._entries(), self._plan
        complete = len(entries) == len(self)
        versions = {digest(entry["made_with"]): entry["made_with"] for entry in entries.values() if entry["count"]}
        description = {
            "format_version": FORMAT_VERSION,
            "identity": self.identity,
            "complete": complete,
            "count": sum(entry["count"] for entry in entries.values()),
            "planned_count": len(plan.objects) * plan.per_object,
            "versions": list(versions.values()),
            "failed": {plan.objects[span.object_index].id: why for span, why in self._failures(entries).items()},
            **self._inputs,
            "retries": [
                [(s.object_index, s.numbers.start, s.numbers.stop) for s in shard]
                for shard in self._shards[len(plan.shards) :]
            ],
            "shard_count": len(self),
            "shards": list(entries.values()) if complete else [],
        }
        for name in (DESCRIPTION, ATTRIBUTION, CARD):
            remove_partials(self._folder, name)
        if complete:
            write_card(self._folder, plan, description)
        write_json(self._folder / DESCRIPTION, description)
        return complete
