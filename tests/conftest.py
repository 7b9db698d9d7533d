import logging
import os

# The tests run side by side on small data, where BLAS threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    any_port = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # For its health page.
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=any_port, **settings
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Most of the kit's laws, for every built-in, would not fit in three minutes."""
    for item in items:
        if item.originalname == "test_built_in" and "makes_the_kinds" not in item.name:
            item.add_marker("slow")
