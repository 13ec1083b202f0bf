"""Each part of the network against its equations, written out directly."""

import math

import numpy as np
import pytest
import torch
from scipy import fft, ndimage
from torch.nn import functional
from torch.testing import assert_close

from tests.model_tests.toys import noise, papers_network, toy_network
from vepar.model.exposure import levelled
from vepar.model.fusion import sinusoid
from vepar.model.prompter import LowPass, dct_matrix

DIM, PATCHES = 64, 6
BETA = 1 / math.sqrt(DIM)


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def streams():
    return torch.randn(2, PATCHES, DIM) * 3, torch.randn(2, PATCHES, DIM) * 3


def dct_filtered(planes):
    height, width = planes.shape[-2:]
    u, v = np.ogrid[:height, :width]
    gain = np.exp(-(np.pi**2) * (u**2 / height**2 + v**2 / width**2))
    options = {"axes": (-2, -1), "norm": "ortho"}
    return torch.from_numpy(
        fft.idctn(gain * fft.dctn(planes.numpy(), **options), **options)
    ).float()


@pytest.mark.parametrize("size", [1, 7, 48, 64])
def test_the_dct_is_scipys(size):
    assert np.allclose(dct_matrix(size), fft.dct(np.eye(size), norm="ortho", axis=0), atol=1e-12)


def test_the_dct_filter_is_scipys_and_a_gaussian_blur():
    planes = torch.randn(2, 3, 64, 48)
    filtered = LowPass(64, 48, "dct")(planes)
    assert_close(filtered, dct_filtered(planes))
    blurred = ndimage.gaussian_filter(planes, math.sqrt(2), mode="reflect", axes=(2, 3))
    assert np.allclose(filtered, blurred, atol=1e-3)


def test_the_dft_filter_is_numpys():
    planes = torch.randn(3, 12, 7)
    down, across = (2 * np.pi * np.fft.fftfreq(size) for size in (12, 7))
    gain = np.exp(-(down[:, None] ** 2 + across**2))
    expected = np.fft.ifft2(gain * np.fft.fft2(planes.numpy())).real
    assert np.allclose(LowPass(12, 7, "dft")(planes), expected, atol=1e-6)


def test_pixels_are_standardised():
    pictures = noise(2, 3)
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    assert_close(toy_network().normalise(pictures), ((pictures / 255 - mean) / std).movedim(4, 2))


def event_pictures(network, events):
    """The stem, filter and upsampling in the paper's order, one frame at a time."""
    part = network.event_filter
    for frame in network.normalise(events).unbind(1):
        colour = part.to_colour(dct_filtered(part.stem(frame)))
        yield functional.interpolate(colour, scale_factor=4, mode="bilinear", align_corners=False)


def test_prompts_equal_the_papers_order_of_steps():
    network, events = toy_network(), noise(2, 5)
    embedded = [
        network.backbone.vit.patch_embed(frame) for frame in event_pictures(network, events)
    ]
    layer = network.to_prompts
    expected = (
        torch.einsum("pn,bnd->bpd", layer.weight, sum(embedded).flatten(1, 2) / 5)
        + layer.bias[:, None]
    )
    assert_close(network.prompts(events), expected)


def test_without_prompts_the_backbone_is_timms():
    backbone, pictures = toy_network().backbone, torch.randn(2, 3, 3, 48, 32)
    each = [backbone.vit.forward_features(picture)[:, 1:] for picture in pictures.unbind(1)]
    assert_close(backbone(pictures), sum(each) / 3)


def test_the_same_prompts_enter_each_chosen_block_and_are_stripped():
    backbone, prompts = toy_network(prompt_blocks=[2, 5]).backbone, torch.randn(2, 4, DIM)
    seen = []
    for block in backbone.vit.blocks:
        block.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    tokens = backbone(torch.randn(2, 2, 3, 48, 32), prompts)
    assert [entering.shape[1] for entering in seen] == [7, 11, 7, 7, 11, 7]
    assert torch.equal(seen[1][:, 7:], prompts[[0, 0, 1, 1]])
    assert torch.equal(seen[4][:, 7:], prompts[[0, 0, 1, 1]])
    assert tokens.shape == (2, PATCHES, DIM)


def internal(layer, x):
    recalled = (BETA * x @ layer.match.weight.T).softmax(-1) @ layer.recall.weight.T
    return x + functional.layer_norm(recalled, [DIM])


def external(layer, x):
    keys, values = layer.key(layer.bank), layer.value(layer.bank)
    return (BETA * layer.query(x) @ keys.T).softmax(-1) @ values


def test_memory_with_both_banks():
    memory, (rgb, event) = toy_network().memory, streams()
    xr, xe = internal(memory.internal["rgb"], rgb), internal(memory.internal["event"], event)
    mr, me = external(memory.external["rgb"], xr), external(memory.external["event"], xe)
    first, _, second, _ = memory.gate.score
    alpha = 0.5 * second(first(torch.cat([mr, me], -1).mean(1, keepdim=True)).relu()).sigmoid()
    expected = xr + alpha * mr + (1 - alpha) * me, xe + (1 - alpha) * mr + alpha * me
    assert_close(memory(rgb, event), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("bank", ["rgb", "event"])
def test_memory_with_one_bank(bank):
    memory, tokens = (
        toy_network(banks=bank).memory,
        dict(zip(["rgb", "event"], streams(), strict=True)),
    )
    expected = {name: internal(memory.internal[name], x) for name, x in tokens.items()}
    expected[bank] = expected[bank] + external(memory.external[bank], expected[bank])
    assert_close(memory(**tokens), tuple(expected.values()), atol=1e-4, rtol=0)


def attend(layer, queries, keys, values):
    weights, biases = layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3)
    q, k, v = map(functional.linear, (queries, keys, values), weights, biases)
    heads = zip(q.chunk(8, -1), k.chunk(8, -1), v.chunk(8, -1), strict=True)
    reads = [(q @ k.mT / math.sqrt(DIM / 8)).softmax(-1) @ v for q, k, v in heads]
    return layer.out_proj(torch.cat(reads, -1))


def test_positions_are_the_usual_sinusoid():
    angle = 5 / 10_000 ** (6 / DIM)
    assert sinusoid(6, DIM)[5, 6:8].tolist() == pytest.approx([math.sin(angle), math.cos(angle)])


def test_cross_attention_and_merge():
    fusion, (rgb, event) = toy_network().fusion, streams()
    r, v, p, merge = rgb, event, sinusoid(PATCHES, DIM), fusion.merge

    def norm(x):
        return functional.layer_norm(x, [DIM])

    for layer in fusion.layers:
        r = norm(r + attend(layer.rgb_reads.attention, r + p, v + p, v))
        v = norm(v + attend(layer.event_reads.attention, v + p, r + p, r))
        r, v = norm(r + layer.mlp(r)), norm(v + layer.mlp(v))
    both, (a, b) = torch.cat([r, v], -1), torch.tensor([0.6, 0.1]).sigmoid()
    whole, each = merge.sample_vote(both.mean(1))[:, None], merge.token_vote(both)
    m = a * whole.softmax(-1) + (1 - a) * each.softmax(-1)
    expected = norm(merge.mlp(m[..., [0]] * r + m[..., [1]] * v) + b * r)
    assert len(fusion.layers) == 2
    assert_close(fusion(rgb, event), expected)


def test_the_default_levels_and_restores_the_picture_for_the_papers_network():
    default, paper, rgb, events = toy_network(), papers_network(), noise(2, 1), noise(2, 5, seed=1)
    assert_close(default(rgb, events), paper(default.restorer(levelled(rgb), events), events))


def test_the_prompt_form_feeds_the_same_tokens_to_both_branches():
    network, rgb, events = papers_network(), noise(2, 1), noise(2, 5, seed=1)
    x = network.backbone(network.normalise(rgb), network.prompts(events))
    assert_close(network(rgb, events), network.head(network.fusion(*network.memory(x, x))))


def test_the_six_pass_form_runs_the_vit_six_times_and_the_memory_twice():
    network, rgb, events = papers_network(six_pass=True), noise(2, 1), noise(2, 5, seed=1)
    vit = network.backbone.vit
    xr = vit.forward_features(network.normalise(rgb)[:, 0])[:, 1:]
    xe = sum(vit.forward_features(frame)[:, 1:] for frame in event_pictures(network, events)) / 5
    merged = network.fusion(*network.memory(*network.memory(xr, xe)))
    assert_close(network(rgb, events), network.head(merged))


def test_with_no_new_module_it_is_a_vit_with_a_head():
    network, rgb = papers_network(prompter=False, memory=False), noise(2, 1)
    tokens = network.backbone.vit.forward_features(network.normalise(rgb)[:, 0])
    assert_close(
        network(rgb, noise(2, 5)), tokens[:, 1:].mean(1) @ network.head.weight.T + network.head.bias
    )
