"""The processes of one training: several under torchrun, and otherwise just this one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from eventkit.errors import EventkitError

PATIENCE = timedelta(hours=6)  # the others wait while the leader builds the banks


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def share(self) -> slice:
        """This process's part of a sequence."""
        return slice(self.rank, None, self.size)

    def led[Result](self, job: Callable[[], Result]) -> Result:
        """The leader alone does the job. Every process gets its result, or its error."""
        if self.size == 1:
            return job()
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome = [job()]
            except EventkitError as error:
                outcome = [error]
        distributed.broadcast_object_list(outcome, device=torch.device("cpu"))
        if isinstance(outcome[0], EventkitError):
            raise outcome[0]
        return outcome[0]

    def gathered[Result](self, own: Result) -> list[Result]:
        """Each process's value, by rank."""
        values = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, own)
        return values


ALONE = Team()


@contextmanager
def joined(device: torch.device) -> Iterator[Team]:
    """Join the processes that torchrun has started, if it has."""
    starts = int(os.environ.get("WORLD_SIZE", "1")) > 1 and current_team() is ALONE
    if starts:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=PATIENCE)
    try:
        yield current_team()
    finally:
        if starts:
            distributed.destroy_process_group()


def current_team() -> Team:
    if distributed.is_available() and distributed.is_initialized():
        return Team(distributed.get_rank(), distributed.get_world_size())
    return ALONE
