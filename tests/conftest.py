import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import eventssl
from tests import factories
from tests.browser import open_monitored_page

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
if worker_count := os.environ.get("PYTEST_XDIST_WORKER_COUNT"):  # threads that share a core spend their time waiting
    torch.set_num_threads(max(1, torch.get_num_threads() // int(worker_count)))
    os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes over half a minute on one core")


def pytest_collection_modifyitems(items):
    """Run the slow tests first, so that no worker is left idle while another finishes one."""
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    os.environ["EVENTSSL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data_directory():
    if not (directory := os.environ.get("EVENTSSL_TEST_DATA")):
        pytest.skip(
            "needs real recordings: set EVENTSSL_TEST_DATA to a directory with n-cars, n-mnist, digits8 and formats"
        )
    return Path(directory)


@pytest.fixture(scope="session")
def two_class_dataset(tmp_path_factory):
    """Two easily separated classes, in `train` and `test` directories."""
    return factories.write_split_dataset(tmp_path_factory.mktemp("bands"))


@pytest.fixture(scope="session")
def pretrained_run(two_class_dataset, tmp_path_factory):
    return Path(eventssl.pretrain(two_class_dataset, tmp_path_factory.mktemp("pretrained"), recipe="debug")["out"])


@pytest.fixture(scope="session")
def classifier_run(two_class_dataset, pretrained_run, tmp_path_factory):
    return Path(
        eventssl.finetune(pretrained_run, two_class_dataset, tmp_path_factory.mktemp("classifier"), linear=True)["out"]
    )


@pytest.fixture(scope="session")
def long_recordings(tmp_path_factory):
    """The directory of three unlabelled long recordings, their true spans, and the result of pre-training on them."""
    root = tmp_path_factory.mktemp("hours")
    spans = factories.write_long_recordings(root / "data")
    return root / "data", spans, eventssl.pretrain(root / "data", root / "run", recipe="debug", window_ms=100)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def browser_page(browser):
    with open_monitored_page(browser) as page:
        yield page
