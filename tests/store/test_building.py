import errno
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import eventkit as ek
from eventkit.store.checking import check_store
from eventkit.store.plan import Plan, Skipped
from tests.store.made import build, content, everything, failing_at_seven, flip_a_bit, specs


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.store"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return build(tmp_path_factory.mktemp("whole") / "a.store").store


def files(path):
    return sorted(str(f.relative_to(path)) for f in path.rglob("*.*") if f.name != ".lock")


def test_the_content_does_not_depend_on_the_workers(tmp_path, threads):
    items = specs(300)  # enough for worker processes
    threads(2)
    default = everything(build(tmp_path / "a", items).store)
    with ThreadPoolExecutor(5) as pool:
        assert everything(build(tmp_path / "b", items, executor=pool).store) == default


@pytest.mark.parametrize(("samples", "size"), [(1, 32), (4832, 75), (100_000, 512)])
def test_shard_sizes(samples, size):
    shards = Plan(1, "", {}, [], dict.fromkeys(map(str, range(samples)), "")).shards
    assert shards[0] == slice(0, size) and len(shards) == -(-samples // size)


def test_a_finished_build_is_left_alone(path):
    reports = []
    assert build(path, progress=lambda *report: reports.append(report)).made == 70
    assert reports[0] == (0, 70) and reports[-1] == (70, 70)
    written = (path / "index.h5").stat().st_mtime_ns
    again = build(path, make=None)
    assert (again.made, again.was_finished) == (0, True)
    assert (path / "index.h5").stat().st_mtime_ns == written


def test_an_interrupted_build_does_not_open_and_resumes(path, whole):
    def interrupted(spec):
        if spec.recipe >= 40:
            raise KeyboardInterrupt
        return content(spec)

    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(1) as pool:
        build(path, make=interrupted, executor=pool)
    assert files(path) == ["plan.json", "shards/00000.h5"]
    with pytest.raises(ek.EventkitError, match="unfinished"):
        ek.Store(path)
    resumed = build(path)
    assert resumed.made == 38 and everything(resumed.store) == everything(whole)


def test_a_full_disk_loses_only_the_shard_in_flight(path, whole, monkeypatch):
    def sync(descriptor):
        if (path / "shards/00001.h5").exists():
            raise OSError(errno.ENOSPC, "")

    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as pool:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(ek.EventkitError, match="No space left"):
            build(path, executor=pool)
    assert files(path) == ["plan.json", "shards/00000.h5", "shards/00001.h5"]
    assert everything(build(path).store) == everything(whole)


def test_a_dead_worker_is_a_clear_error(path):
    class Exits:
        def __reduce__(self):
            return os._exit, (9,)

    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        pytest.raises(ek.EventkitError, match="a worker died"),
    ):
        build(path, make=Exits(), executor=pool)


@pytest.mark.parametrize(
    ("harm", "fault"),
    [
        (lambda shard: shard.unlink(), "missing"),
        (lambda shard: shard.write_bytes(b""), "damaged"),
        (lambda shard: shard.write_bytes(shard.read_bytes()[:-1]), "damaged"),
        (lambda shard: shard.write_bytes(shard.with_stem("00000").read_bytes()), "damaged"),
    ],
)
def test_check_names_a_bad_shard_and_the_build_repairs_just_that(cli, path, whole, harm, fault):
    build(path)
    harm(path / "shards/00001.h5")
    result = cli("eventkit", "check", path)
    assert result.exit_code == 1
    assert result.stderr == f"Error: {path}/shards/00001.h5 is {fault}.\n"
    repaired = build(path)
    assert repaired.made == 32 and everything(repaired.store) == everything(whole)
    assert cli("eventkit", "check", path).exit_code == 0


@given(name=st.sampled_from(["shards/00002.h5", "index.h5"]), share=st.floats(0, 0.99999))
def test_check_finds_a_flipped_bit_anywhere(whole, name, share):
    file = whole.path / name
    at = int(share * file.stat().st_size)
    flip_a_bit(file, at)
    try:
        [fault] = check_store(whole.path).faults
    finally:
        flip_a_bit(file, at)
    assert f"{name} is damaged" in fault


def test_a_damaged_index_is_written_again(path, whole):
    build(path)
    (path / "index.h5").write_bytes(b"junk")
    assert everything(build(path, make=None).store) == everything(whole)


def test_skipped_samples_are_listed_and_the_rest_is_built(path):
    store = build(path, make=failing_at_seven, skipped=[Skipped("x", "no label.")]).store
    assert store.skipped == [Skipped("x", "no label."), Skipped("é7", "it is broken.")]
    assert (path / "skipped.txt").read_text("utf-8") == "x: no label.\né7: it is broken.\n"
    assert len(store) == 69
    assert (store[7].id, store[7].edges_us[0], store[7].labels.tolist()) == ("é8", 8, [0, 1])


def test_a_build_that_makes_nothing_leaves_nothing(path):
    with pytest.raises(ek.EventkitError, match=r"no sample could be made.*it is broken"):
        build(path, specs()[7:8], failing_at_seven)
    assert not path.exists()


def test_a_source_that_vanishes_stops_the_build_and_is_not_skipped(path, tmp_path):
    file = tmp_path / "7.jpg"
    file.write_bytes(b"picture")
    items = [replace(spec, files=(str(file),)) for spec in specs(9)]
    with pytest.raises(ek.EventkitError, match=r"7\.jpg has vanished"):
        build(path, items, failing_at_seven, progress=lambda *_: file.unlink())
    file.write_bytes(b"picture")
    assert len(build(path, items).store) == 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"settings": {"size": (9, 16)}}, r"size was \[8, 16\] and is now \[9, 16\]"),
        ({"attributes": ["hat", "cap"]}, "the attributes differ"),
        ({"items": specs(71)}, r"1 sample new \(é70\)"),
        ({"items": specs(65)}, r"5 samples gone \(é65, é66, é67 and 2 more\)"),
        ({"items": [replace(specs()[0], labels=(1, 1)), *specs()[1:]]}, r"other labels.*\(é0\)"),
        ({"items": specs()[::-1]}, "the order differs"),
    ],
)
def test_another_plan_is_refused_until_overwrite(path, whole, change, message):
    build(path)
    with pytest.raises(ek.EventkitError, match=message):
        build(path, **change)
    assert everything(ek.Store(path)) == everything(whole)
    (path / "notes.txt").write_text("mine")
    rebuilt = build(path, **change, overwrite=True)
    assert rebuilt.made == len(rebuilt.store) and (path / "notes.txt").exists()


def test_a_changed_file_is_noticed_and_a_touched_one_is_not(path, tmp_path):
    file = tmp_path / "0.jpg"
    file.write_bytes(b"one")
    items = [replace(specs()[0], files=(str(file),))]
    build(path, items)
    os.utime(file, (0, 0))
    assert build(path, items).was_finished
    file.write_bytes(b"two")
    with pytest.raises(ek.EventkitError, match=r"1 sample with changed files \(é0\)"):
        build(path, items)


def test_a_folder_of_other_things_is_never_taken(path):
    (path / "shards").mkdir(parents=True)
    (path / "shards/00000.h5").write_text("mine")
    with pytest.raises(ek.EventkitError, match="is not a store"):
        build(path, overwrite=True)
    assert files(path) == ["shards/00000.h5"]


def test_two_builds_cannot_share_a_store(path):
    def second_build(*_):
        with pytest.raises(ek.EventkitError, match="another build is writing"):
            build(path, overwrite=True)

    assert build(path, progress=second_build).made == 70


def test_a_person_in_two_splits_and_a_repeated_id_are_refused(path):
    first, second = specs(2)
    with pytest.raises(ek.EventkitError, match=r"is in test \(folder/0\) and in train"):
        build(path, [first, replace(second, group=first.group)])
    with pytest.raises(ek.EventkitError, match="both have the id é0"):
        build(path, [first, replace(second, id=first.id)])
    assert not path.exists()
