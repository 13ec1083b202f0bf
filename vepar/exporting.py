"""A trained model as one ONNX file, checked against torch before it gets its name."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
import onnxscript  # noqa: F401  (torch imports it late, and its absence should show at once)
import torch
from torch import Tensor, nn

from eventkit.errors import EventkitError
from eventkit.output import whole_file
from vepar.checkpoint import Card
from vepar.model import Network
from vepar.trained import Model

INPUTS = ("rgb", "events")
TOLERANCE = 1e-4  # in probability
CHECKED_BATCH_SIZES = (1, 3)  # neither is the traced size
LARGEST_FILE = 2**31  # protobuf's limit


class _Probabilities(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor, events: Tensor) -> Tensor:
        return self.network(rgb, events).sigmoid()


def export_onnx(model: Model, path: Path, *, overwrite: bool = False) -> float:
    """Write a model on the CPU as ONNX. Returns onnxruntime's largest difference from torch."""
    network, card = model.network, model.card
    if path.suffix != ".onnx":
        raise EventkitError(f"{path} does not name an ONNX file. End the name with .onnx.")
    if sum(tensor.nbytes for tensor in network.state_dict().values()) > LARGEST_FILE:
        raise EventkitError(f"{path}: ONNX files hold 2 GB at most. Train a smaller backbone.")
    module, batch = _Probabilities(network).eval(), torch.export.Dim("batch")
    with whole_file(path, overwrite=overwrite) as partial:
        with _quiet_exporter():
            program = torch.onnx.export(
                module,
                _noise(card, batch_size=2),
                input_names=INPUTS,
                output_names=["probabilities"],
                dynamic_shapes=[{0: batch}] * len(INPUTS),
                dynamo=True,
                verbose=False,
            )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # stack traces, with the paths of this installation
        program.model.metadata_props["attributes"] = json.dumps(card.attributes)
        program.model.metadata_props["thresholds"] = json.dumps(card.thresholds)
        program.save(partial, external_data=False)
        difference = _largest_difference(partial, module, card)
        if not difference <= TOLERANCE:
            raise EventkitError(
                f"{path} was not written: onnxruntime and torch differ by {difference:.2g} in "
                "probability. Try other versions of onnxruntime and onnxscript."
            )
    return difference


def _noise(card: Card, batch_size: int) -> tuple[Tensor, ...]:
    config, rng = card.config, np.random.default_rng(batch_size)
    shapes = [
        (batch_size, count, config.height, config.width, 3)
        for count in (config.pictures, card.event_frames)
    ]
    return tuple(torch.from_numpy(rng.integers(256, size=s, dtype=np.uint8)) for s in shapes)


@torch.no_grad()
def _largest_difference(path: Path, module: nn.Module, card: Card) -> float:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    differences = []
    for batch_size in CHECKED_BATCH_SIZES:
        pictures = _noise(card, batch_size)
        feed = {name: tensor.numpy() for name, tensor in zip(INPUTS, pictures, strict=True)}
        differences.append(np.abs(session.run(None, feed)[0] - module(*pictures).numpy()).max())
    return float(np.max(differences))


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """The exporter remarks on its own internals. What matters is checked afterwards."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
