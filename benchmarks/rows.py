"""One row of results, and how it is judged and worded."""

from dataclasses import dataclass, field

NEAR_THE_LIMIT = 0.75


@dataclass(frozen=True)
class Row:
    """With a `goal`, values are rates. Without one, `value` is a cost that `most` may bound."""

    title: str
    value: float
    unit: str
    megabytes: float | None = None
    goal: float | None = None  # times the fastest peer
    peers: dict[str, float] = field(default_factory=dict)  # fastest first
    peer_megabytes: float | None = None
    left_out: list[str] = field(default_factory=list)
    limit: tuple[str, float] | None = None
    most: float | None = None
    why: str = ""

    @property
    def ratio(self) -> float | None:
        return self.value / max(self.peers.values()) if self.peers else None

    @property
    def verdict(self) -> str:
        """One of "met", "at the limit" and "short", or nothing where there is no target."""
        if self.most is not None:
            return "met" if self.value <= self.most else "short"
        if self.ratio and self.ratio >= self.goal:
            return "met"
        if self.limit and abs(self.value / self.limit[1] - 1) <= 1 - NEAR_THE_LIMIT:
            return "at the limit"
        return "short" if self.peers or self.limit else ""

    @property
    def target(self) -> str:
        if self.most is not None:
            return f"at most {self.most:g}"
        return f"{self.goal:g}x" if self.peers else ""

    @property
    def share_of_limit(self) -> str:
        return f"{self.value / self.limit[1]:.0%} of {self.limit[0]}" if self.limit else ""

    def __str__(self) -> str:
        peers = [f"{name} {figure(rate)}" for name, rate in self.peers.items()]
        parts = [
            f"{self.title}: {figure(self.value)} {self.unit}",
            "" if self.megabytes is None else f"{self.megabytes:,.0f} MB",
            f"{self.ratio:.2f}x" if self.ratio else "",
            self.share_of_limit,
            f"{self.verdict} ({self.target})" if self.target else self.verdict,
            ", ".join(peers + self.left_out),
        ]
        return " | ".join(filter(None, parts))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
