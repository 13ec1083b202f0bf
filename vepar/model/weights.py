"""The backbone's starting weights: timm's by name, or a local checkpoint such as HAP's."""

import argparse
import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from timm.models import VisionTransformer
from torch import Tensor
from torch.nn import functional

from eventkit.errors import EventkitError, counted
from vepar.config import Config
from vepar.model.backbone import create_vit

WRAPPERS = ("model", "state_dict")
# Parts of a pretraining or classification model that lie outside its encoder.
SPARE_PARTS = ("mask_token", "decoder_", "head.", "fc_norm.", "attn_pool.")
GRID_SHAPES = ((1, 1), (2, 1), (4, 3))  # rows to columns; no count of patches fits two of them


def load_starting_weights(vit: VisionTransformer, config: Config) -> None:
    """Fill `vit` as `config.weights` says. Weights that do not fit are an error."""
    if config.weights == "pretrained":
        vit.load_state_dict(_download(config))
    elif config.weights != "random":
        path = Path(config.weights).expanduser()
        vit.load_state_dict(_adapt(_read(path), vit, config, path))


def _download(config: Config) -> dict[str, Tensor]:
    try:
        size = (config.height, config.width)
        return create_vit(config.backbone, pretrained=True, img_size=size).state_dict()
    except Exception as error:  # the hub's client, its HTTP library and timm each have their own
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise EventkitError(
            f"the pretrained weights of {config.backbone} could not be fetched ({cause}). "
            "Check the connection, or name a local checkpoint with --set weights=FILE."
        ) from error


def _read(path: Path) -> dict[str, Tensor]:
    if not path.is_file():
        raise EventkitError(f"weights: {path} is not a file. Give a path, pretrained or random.")
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        with torch.serialization.safe_globals([argparse.Namespace]):  # MAE saves its arguments
            content = torch.load(path, map_location="cpu", weights_only=True)
        content = next((content[key] for key in WRAPPERS if key in content), content)
        return {
            name.removeprefix("module."): value
            for name, value in content.items()
            if isinstance(value, Tensor)
        }
    except Exception as error:  # an unpickler can raise anything on a damaged file
        raise EventkitError(
            f"{path} is damaged, or holds more than plain tensors and could run code. "
            "Fetch it again, or save its state dict alone as .safetensors."
        ) from error


def _adapt(
    found: dict[str, Tensor], vit: VisionTransformer, config: Config, path: Path
) -> dict[str, Tensor]:
    wanted = vit.state_dict()
    if "norm.weight" not in found:
        found = {name.replace("fc_norm.", "norm."): value for name, value in found.items()}
    found = {name: value for name, value in found.items() if not name.startswith(SPARE_PARTS)}
    if "pos_embed" in found and found["pos_embed"].shape[::2] == (1, vit.embed_dim):
        found["pos_embed"] = _resize_positions(found["pos_embed"], vit, config, path)

    faults = [f"{name} is missing" for name in wanted if name not in found]
    for name, value in found.items():
        if name not in wanted:
            faults.append(f"{name} has no place")
        elif value.shape != wanted[name].shape:
            faults.append(f"{name} is {tuple(value.shape)}, not {tuple(wanted[name].shape)}")
    if faults:
        raise EventkitError(
            f"{path} does not fit {config.backbone}: {faults[0]} ({counted(len(faults), 'misfit')} "
            "in all). Name the checkpoint's own architecture with --set backbone=NAME."
        )
    return found


def _resize_positions(
    positions: Tensor, vit: VisionTransformer, config: Config, path: Path
) -> Tensor:
    prefix = 0 if vit.no_embed_class else vit.num_prefix_tokens
    count = positions.shape[1] - prefix
    grid = config.weights_grid or _usual_grid(count)
    if len(grid) != 2 or math.prod(grid) != count:
        raise EventkitError(
            f"{path} has positions for {count} patches, on a grid of unknown shape. "
            "State it with --set weights_grid=ROWS,COLUMNS."
        )
    # timm's own resampling skips a grid that has the right count but another shape.
    planes = positions[:, prefix:].float().mT.unflatten(2, grid)
    planes = functional.interpolate(planes, vit.patch_embed.grid_size, mode="bicubic")
    return torch.cat([positions[:, :prefix], planes.flatten(2).mT], dim=1)


def _usual_grid(count: int) -> tuple[int, ...]:
    for rows, columns in GRID_SHAPES:
        scale = math.isqrt(max(count, 1) // (rows * columns))
        if rows * columns * scale**2 == count:
            return rows * scale, columns * scale
    return ()
