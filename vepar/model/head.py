"""From patch tokens to one logit for each attribute."""

from torch import Tensor, nn


class Head(nn.Linear):
    """A linear layer on the mean token or, with `attends`, on each attribute's own blend."""

    def __init__(self, dim: int, attributes: int, *, attends: bool) -> None:
        super().__init__(dim, attributes)
        self.queries = nn.Linear(dim, attributes, bias=False) if attends else None
        if self.queries is not None:
            nn.init.zeros_(self.queries.weight)  # so it starts as the mean

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, N, D) to (B, attributes)."""
        if self.queries is None:
            return super().forward(tokens.mean(1))
        return (self.looks(tokens) * super().forward(tokens)).sum(1)

    def looks(self, tokens: Tensor) -> Tensor:
        """(B, N, attributes): the attention, or without it the tokens that say yes the loudest."""
        scores = super().forward(tokens) if self.queries is None else self.queries(tokens)
        return scores.float().softmax(1)
