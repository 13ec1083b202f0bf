"""What a build has to say besides its samples. Each shard has its own; the index their sum."""

import json
from dataclasses import astuple, dataclass, field
from typing import Self

from eventkit.store.plan import Skipped


@dataclass
class Report:
    skipped: list[Skipped] = field(default_factory=list)
    removed: dict[str, int] = field(default_factory=dict)  # events, by filter
    notes: list[str] = field(default_factory=list)

    def add(self, other: "Report") -> None:
        self.skipped += other.skipped
        self.notes += other.notes
        for name, count in other.removed.items():
            self.removed[name] = self.removed.get(name, 0) + count

    def to_json(self) -> str:
        return json.dumps(astuple(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        skipped, removed, notes = json.loads(text)
        return cls([Skipped(*row) for row in skipped], removed, notes)
