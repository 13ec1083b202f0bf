import pytest
import torch

from tests.model_tests.toys import toy_config, toy_store
from vepar.training import train


@pytest.fixture(autouse=True, scope="package")
def one_torch_thread():
    """Toy networks gain nothing from threads, and lose much when the machine is busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="package")
def store(tmp_path_factory):
    return toy_store(tmp_path_factory.mktemp("toy") / "toy.store")


@pytest.fixture(scope="package")
def run(store, one_torch_thread):
    """A finished run. Tests only read it."""
    config = toy_config(epochs=25, restore=False)  # the toy's events are noise, and show no scene
    return train(store, store.path.with_suffix(".run"), config).folder
