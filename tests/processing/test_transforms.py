import inspect
import pickle

import numpy as np
import pytest

import eventkit as ek
from eventkit import rows
from eventkit import transforms as ours
from tests.encoders import random_events
from tests.shared import shared

tonic = pytest.importorskip("tonic.transforms")
pytestmark = pytest.mark.filterwarnings("ignore")

SIZE = (34, 34, 2)
TYPES = {
    "tonic's": [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")],
    "N-MNIST's": [("x", "i8"), ("y", "i8"), ("t", "i8"), ("p", "i8")],
    "narrow": [("t", "u4"), ("p", "u1"), ("y", "u2"), ("x", "u2")],
}


@pytest.fixture(params=["bin_atis_nmnist.bin", "aedat2_dvs128_walking.aedat"])
def real(request):
    events = ek.read(shared(f"recordings/{request.param}"))[:6000]
    events = ek.downsample(events, -(-events.width // 34))
    array = ours.to_array(events, TYPES["N-MNIST's"])
    array["t"] += 100_000 - array["t"][0]  # clear of zero, where tonic's filters go wrong
    return array


def made(kind="tonic's", n=2000):
    return ours.to_array(random_events(n, size=SIZE[:2]), TYPES[kind])


def both(name, *args, **kwargs):
    return getattr(ours, name)(*args, **kwargs), getattr(tonic, name)(*args, **kwargs)


SAME = [
    ("CenterCrop", SIZE, (20, 11)),
    ("CenterCrop", SIZE, 15),
    ("CropTime", 110_000, 150_000),
    ("Denoise", 10_000),
    ("Decimation", 3),
    ("DropPixel", [(15, 15), (12, 20)]),
    ("DropPixel", None, 40),
    ("Downsample", 1e-3, 0.5),
    ("Downsample", 1, 1, SIZE, (20, 10)),
    ("EventDownsampling", SIZE, (8, 8), "integrator", 5, 2),
    ("EventDownsampling", SIZE, (8, 8), "differentiator", 6, 2, 2),
    ("MergePolarities",),
    ("RandomFlipLR", SIZE, 1),
    ("RandomFlipUD", SIZE, 1),
    ("RandomFlipPolarity", 1),
    ("RandomTimeReversal", 1),
    ("RandomTimeReversal", 1, False),
    ("RefractoryPeriod", 3000),
    ("TimeAlignment",),
    ("TimeSkew", 1.37, 100),
    ("NumpyAsType", float),
    ("ToImage", SIZE),
    ("ToFrame", SIZE, 10_000),
    ("ToFrame", SIZE, 10_000.5, None, None, None, 2500),
    ("ToFrame", SIZE, 7001, None, None, None, 0, True),
    ("ToFrame", SIZE, 10_000, None, None, None, 0, False, 90_000, 180_000),
    ("ToFrame", SIZE, None, 700, None, None, 100, True),
    ("ToFrame", None, None, 700),
    ("ToTimesurface", SIZE, 20_000, 30_000),
    ("ToAveragedTimesurface", SIZE, 5, 10, 10_000, 3000, "exp"),
    ("ToAveragedTimesurface", SIZE, 3, 8, 5000, 3000, "lin"),
]
RANDOM = [
    ("DropEvent", (0.1, 0.5)),
    ("DropEventByTime", 0.3),
    ("DropEventByArea", SIZE, 0.4),
    ("EventDrop", SIZE),
    ("RandomCrop", SIZE, (20, 10)),
    ("RandomDropPixel", 0.3),
    ("SpatialJitter", SIZE, 2, 2, 1, True),
    ("TimeJitter", 500, True, True),
    ("TimeSkew", (0.5, 2)),
    ("UniformNoise", SIZE, (10, 500)),
]


@pytest.mark.parametrize("case", SAME, ids=lambda case: case[0])
def test_the_result_is_tonics(case, real):
    mine, theirs = both(*case)
    found, expected = mine(real), theirs(real.copy())
    assert found.shape == expected.shape and found.size
    if found.dtype.names:
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("way", ["n_time_bins", "n_event_bins"])
@pytest.mark.parametrize("overlap", [0, 0.1, 0.25, 0.5, 0.9])
@pytest.mark.parametrize("bins", [2, 7])
def test_bins_are_tonics_but_the_last_takes_the_rest(way, overlap, bins, real):
    mine, theirs = both("ToFrame", SIZE, overlap=overlap, **{way: bins})
    np.testing.assert_array_equal(mine(real)[:-1], theirs(real)[:-1])
    assert (mine(real)[-1] >= theirs(real)[-1]).all()
    assert overlap or mine(real).sum() == len(real)

    row = np.arange(200)  # each event has a pixel of its own
    events = ours.to_array(ek.Events(row, 0 * row, 37 * row, 0 * row))
    frames = ours.ToFrame((200, 1, 2), overlap=overlap, **{way: bins})(events)[:, 0, 0]
    assert frames.any(0).all()


def test_voxels_are_tonics_but_the_last_bin_keeps_its_weight(real):
    mine, theirs = both("ToVoxelGrid", SIZE, 6)
    np.testing.assert_allclose(mine(real)[:-1], theirs(real.copy())[:-1], atol=1e-5)
    assert mine(real).sum() == pytest.approx((2 * real["p"] - 1).sum())


def test_transforms_of_frames_and_labels_are_tonics(real):
    frames = ours.ToFrame(SIZE, n_time_bins=8)(real)
    for case, data in [
        (("ToBinaRep", 2, 4), frames),
        (("RandomTimeReversal", 1), frames),
        (("DropPixel", [(15, 14)]), frames),
        (("DropPixel", None, 20), frames),
        (("Repeat", 4), 3),
        (("Repeat", 4), np.arange(3)),
        (("ToOneHotEncoding", 5), 3),
    ]:
        mine, theirs = both(*case)
        np.testing.assert_allclose(mine(data), theirs(np.copy(data)), rtol=1e-6, strict=False)
    mine, theirs = both("ToSparseTensor", SIZE, event_count=500)
    pytest.importorskip("torch")
    assert (mine(real).to_dense() == theirs(real).to_dense()).all()


def test_every_class_has_tonics_arguments():
    classes = {
        n: c for n, c in vars(tonic).items() if getattr(c, "__module__", "") == tonic.__name__
    }
    assert len(classes) > 30
    for name, theirs in classes.items():
        wanted, found = (
            [(p.name, p.default) for p in inspect.signature(class_).parameters.values()]
            for class_ in (theirs, getattr(ours, name))
        )
        assert found[: len(wanted)] == wanted, name


@pytest.mark.parametrize("case", SAME + RANDOM, ids=lambda case: case[0])
def test_any_type_any_threads_and_never_a_changed_input(case, monkeypatch, threads):
    transform = pickle.loads(pickle.dumps(getattr(ours, case[0])(*case[1:])))
    results = []
    for kind in TYPES:
        events = made(kind)
        events.setflags(write=case[0] != "Denoise")
        np.random.seed(0)  # noqa: NPY002
        result = transform(events)
        assert events.tobytes() == made(kind).tobytes() and not np.shares_memory(result, events)
        results.append([result[name].tolist() for name in "xytp"] if result.dtype.names else result)
        transform(events[:0]), transform(events[:1])
        threads(3)
        monkeypatch.setattr(rows, "ROWS_WORTH_A_THREAD", 100)
    for result in results[1 : 2 if case[0] == "NumpyAsType" else 3]:
        np.testing.assert_array_equal(result, results[0])


def test_where_tonic_loses_data_we_do_not():
    busy = np.zeros(70_000, TYPES["tonic's"])
    assert ours.ToImage(SIZE)(busy).max() == 70_000
    assert ours.ToVoxelGrid(SIZE, 3)(busy).sum() == -70_000
    assert ours.ToFrame(SIZE, n_time_bins=5)(busy[:1]).sum() == 1
    empty = ours.ToFrame((20, 10, 2), n_time_bins=5)(busy[:0])
    assert (empty.shape, empty.dtype) == ((5, 2, 10, 20), np.int32)
    signed = np.array([(1, 1, 0, -1), (1, 1, 10, 1), (9, 9, 20, -1)], TYPES["N-MNIST's"])
    assert ours.ToImage(SIZE)(signed).sum((1, 2)).tolist() == [2, 1]
    assert ours.RandomFlipPolarity(1)(signed)["p"].tolist() == [1, -1, 1]
    assert ours.ToFrame(SIZE, time_window=10, include_incomplete=True)(signed).sum() == 3
    assert len(ours.Denoise(100)(signed)) == 0 and len(ours.RefractoryPeriod(5)(signed)) == 3
    frames = ours.ToFrame(SIZE, n_time_bins=2)
    np.testing.assert_array_equal(frames(signed[::-1]), frames(signed))
    assert 0.4 < ours.UniformNoise(SIZE, 1000)(busy[:1])["p"].mean() < 0.6


def test_random_amounts():
    events = made(n=100_000)
    np.random.seed(0)  # noqa: NPY002
    assert len(ours.DropEvent(0.25)(events)) == 75_000
    late = ours.TimeSkew(1, 10**9)(events)
    assert len(ours.DropEventByTime(0.25)(late)) == pytest.approx(75_000, rel=0.02)
    assert (ours.ToImage(SIZE)(ours.DropEventByArea(SIZE, 0.5)(events)).sum(0) == 0).sum() == 17**2
    crop = ours.RandomCrop(SIZE, (20, 10))(events)
    assert (crop["x"].min(), crop["x"].max(), crop["y"].max()) == (0, 19, 9)
    jittered = ours.SpatialJitter(SIZE, 9, 16, 6)(events)
    steps = np.array([jittered[name] - events[name] for name in "xy"])
    np.testing.assert_allclose(np.cov(steps), [[9, 6], [6, 16]], atol=0.3)
    assert np.abs(steps.mean(1)).max() < 0.05
    assert (ours.TimeJitter(50)(late)["t"] - late["t"]).std() == pytest.approx(50, rel=0.02)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("x", 34, "sensor of 34 x 34"),
        ("y", -1, "clip_outliers"),
        ("x", 65537, "sensor"),
        ("t", np.nan, "microseconds"),
        ("p", 2, "holds"),
    ],
)
def test_values_that_would_corrupt_a_frame_are_refused(field, value, message):
    events = made().astype([("x", "i4"), ("y", "i4"), ("t", "f8"), ("p", "i4")])
    events[field][7] = value
    with pytest.raises(ek.EventkitError, match=message):
        ours.ToFrame(SIZE, n_time_bins=3)(events)


class Repeated:
    def __init__(self, transform):
        self.transform = transform

    def __len__(self):
        return 4

    def __getitem__(self, _):
        return self.transform(made())


def test_each_worker_and_epoch_draws_anew_in_a_mixed_pipeline():
    torch, vision = pytest.importorskip("torch"), pytest.importorskip("torchvision.transforms")
    steps = [
        tonic.TimeAlignment(),
        ours.DropEvent(0.5),
        ours.ToImage(SIZE),
        torch.from_numpy,
        vision.CenterCrop(20),
    ]
    loader = torch.utils.data.DataLoader(
        Repeated(tonic.Compose([ours.Compose(steps)])), num_workers=2
    )
    assert len({batch.numpy().tobytes() for _ in range(2) for batch in loader}) == 8


def test_values_that_would_wrap_are_refused():
    for transform in (
        ours.Downsample(1e5),
        ours.TimeSkew(1, -1e6),
        ours.RandomFlipLR((20, 20, 2), 1),
    ):
        with pytest.raises(ek.EventkitError, match="do not fit"):
            transform(made("narrow"))


def test_times_in_floats_may_be_skewed_and_framed():
    events = made().astype([("x", "i2"), ("y", "i2"), ("t", "f8"), ("p", "?")])
    assert ours.ToFrame(SIZE, n_time_bins=3)(ours.TimeSkew(1.1)(events)).sum() == len(events)


@pytest.mark.parametrize("case", [("Denoise", 30_000), ("RefractoryPeriod", 30_000)])
def test_filters_judge_in_time_order_and_keep_the_order_given(case):
    events = made()
    events = events[np.unique(events["t"], return_index=True)[1]]
    transform, shuffled = both(*case)[0], np.random.default_rng(0).permutation(events)
    stays = np.isin(shuffled["t"], transform(events)["t"])
    assert 0 < stays.sum() < len(events)
    np.testing.assert_array_equal(transform(shuffled), shuffled[stays])


@pytest.mark.parametrize(
    "case", [("Downsample", 0.3, 0.5), ("RandomFlipLR", SIZE, 1), ("TimeSkew", 2)]
)
def test_long_arrays_are_tonics_too(case):
    mine, theirs = both(*case)
    events = made(n=150_000)
    np.testing.assert_array_equal(mine(events), theirs(events.copy()), strict=True)
