import argparse

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch.testing import assert_close

from eventkit.errors import EventkitError, EventkitWarning
from tests.model_tests.toys import noise, papers_network, toy_config, toy_network
from vepar.config import Config, load_config
from vepar.model import Network
from vepar.model.backbone import fit_to_backbone
from vepar.model.weights import load_starting_weights

FORMS = [
    {},
    {"frequency_filter": "dft", "prompt_blocks": [1, 3, 6]},
    {"banks": "rgb"},
    {"banks": "event", "rgb_frames": 5},
    {"memory": False},
    {"restore": False, "level_exposure": False, "rgb_frames": 2},
    {"head": "attention", "learned_banks": True},
    {"prompter": False},
    {"prompter": False, "memory": False},
    {"six_pass": True},
    {"six_pass": True, "prompter": False, "memory": False},
    {"gradient_checkpointing": True, "branch_scale": 0.1},
]


def count(*modules):
    return sum(parameter.numel() for module in modules for parameter in module.parameters())


def test_parameter_counts_of_the_papers_model():
    with torch.device("meta"):
        network = Network(load_config("paper"), 50)
    assert count(network.backbone) == 85_795_584
    assert count(network.event_filter) == 43_491
    assert count(network.to_prompts) == 2_316
    assert count(network.memory.internal) == 2 * 1_537_536
    assert count(network.memory.external) == 2 * 1_769_472
    assert count(network.memory.gate) == 393_730
    assert count(network.fusion) == 18_123_526
    assert count(network.head) == 38_450
    assert count(network) == 111_011_113


def without_gradient(network, rgb, events):
    network.train()(rgb, events).square().sum().backward()
    return [name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_parameter_gets_a_gradient(form):
    rgb = noise(2, form.get("rgb_frames", 1))
    assert without_gradient(toy_network(**form), rgb, noise(2, 5, seed=1)) == []


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_output_follows_the_events_wherever_they_are_used(form):
    network, rgb = toy_network(**form), noise(1, 1)
    change = network(rgb, noise(1, 5)) - network(rgb, torch.full_like(noise(1, 5), 255))
    uses_events = form.get("prompter", True) or form.get("six_pass", False)
    assert (change.abs().max() > 1e-5) == uses_events


def test_a_sample_does_not_depend_on_its_batch():
    network, rgb, events = toy_network(), noise(3, 2), noise(3, 5, seed=1)
    assert_close(network(rgb, events)[2:], network(rgb[2:], events[2:]))


def test_a_small_branch_scale_hands_the_backbones_tokens_to_the_head():
    def likeness(scale):
        network, rgb, events = (
            papers_network(branch_scale=scale),
            noise(4, 1),
            noise(4, 5),
        )
        tokens = network.backbone(network.normalise(rgb), network.prompts(events))
        return functional.cosine_similarity(
            tokens, network.forward_features(rgb, events), -1
        ).mean()

    assert likeness(0.1) > 0.98
    assert likeness(1.0) < 0.85


@pytest.mark.parametrize(
    ("backbone", "size"),
    [
        ("vit_small_patch14_reg4_dinov2", (56, 28)),
        ("vit_xsmall_patch16_clip_224", (48, 32)),
        ("test_vit3", (48, 32)),  # pools by attention
        ("test_vit2", (48, 32)),  # has a register, no class token, and its last norm in the head
    ],
)
def test_other_families_of_vit(backbone, size):
    height, width = size
    network = toy_network(backbone=backbone, height=height, width=width)
    rgb, events = (noise(2, frames, 0, height, width) for frames in (1, 5))
    assert without_gradient(network, rgb, events) == []
    assert isinstance(network.backbone.vit.norm, torch.nn.LayerNorm)


def test_the_size_is_rounded_to_whole_patches():
    with pytest.warns(EventkitWarning, match="252 high and 196 wide"):
        config = fit_to_backbone(Config(backbone="vit_base_patch14_dinov2.lvd142m"))
    assert (config.height, config.width) == (252, 196)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"backbone": "vit_base_patch16"}, "Did you mean vit_base_patch16_"),
        ({"backbone": "test_vit.nope"}, "timm knows test_vit.r160_in1k"),
        ({"backbone": "resnet18"}, "not a plain ViT"),
        ({"backbone": "hf-hub:someone/test_vit"}, "no backbone named"),
        ({"prompt_blocks": [7]}, "has blocks 1 to 6"),
    ],
)
def test_settings_that_do_not_suit_the_backbone(changes, message):
    with pytest.raises(EventkitError, match=message):
        fit_to_backbone(toy_config(**changes))


def encoder(height, width, name="test_vit"):
    return timm.create_model(name, img_size=(height, width)).state_dict()


def loaded(path, **changes):
    changes |= {"weights": str(path), "height": 256, "width": 192}
    vit = toy_network(**changes).backbone.vit
    load_starting_weights(vit, toy_config(**changes))
    return vit.state_dict()


def test_a_checkpoint_shaped_like_haps(tmp_path):
    weights = encoder(256, 128)
    rows, columns = torch.meshgrid(torch.arange(16.0), torch.arange(8.0), indexing="ij")
    weights["pos_embed"][0, 1:, :2] = torch.stack([rows, columns], -1).flatten(0, 1)
    spare = {"mask_token": torch.zeros(1), "decoder_embed.weight": torch.zeros(1)}
    torch.save({"model": weights | spare, "args": argparse.Namespace(lr=1)}, tmp_path / "hap.pth")

    found = loaded(tmp_path / "hap.pth")
    assert torch.equal(found["blocks.5.mlp.fc2.weight"], weights["blocks.5.mlp.fc2.weight"])
    assert torch.equal(found["pos_embed"][0, 0], weights["pos_embed"][0, 0])
    grid = found["pos_embed"][0, 1:].unflatten(0, (16, 12))
    assert_close(grid[..., 0], torch.arange(16.0)[:, None].expand(16, 12))
    stretched = (torch.arange(12) + 0.5) * 8 / 12 - 0.5
    assert_close(grid[..., 1], stretched.expand(16, 12), atol=0.15, rtol=0)


def test_a_grid_of_unusual_shape_must_be_stated(tmp_path):
    save_file(encoder(80, 32), path := tmp_path / "odd.safetensors")
    with pytest.raises(EventkitError, match=r"10 patches.*weights_grid"):
        loaded(path)
    assert loaded(path, weights_grid="5,2")["pos_embed"].shape == (1, 193, 64)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"norm.bias": None}, "norm.bias is missing"),
        ({"blocks.6.norm1.bias": torch.zeros(64)}, "blocks.6.norm1.bias has no place"),
        ({"cls_token": torch.zeros(1, 1, 8)}, r"cls_token is \(1, 1, 8\), not \(1, 1, 64\)"),
    ],
)
def test_weights_that_do_not_fit_are_an_error(tmp_path, change, message):
    torch.save(encoder(64, 64) | change, tmp_path / "other.pth")
    with pytest.raises(EventkitError, match=message):
        loaded(tmp_path / "other.pth")


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"model": Trap()}, tmp_path / "trap.pth")
    with pytest.raises(EventkitError, match="could run code"):
        loaded(tmp_path / "trap.pth")
    assert not (tmp_path / "ran").exists()


def test_missing_weights_are_never_a_random_start(tmp_path):
    with pytest.raises(EventkitError, match=r"absent\.pth is not a file"):
        loaded(tmp_path / "absent.pth")
    with pytest.raises(EventkitError, match="test_vit4 could not be fetched"):  # timm has none
        loaded("pretrained", backbone="test_vit4")
