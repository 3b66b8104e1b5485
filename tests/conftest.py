import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["INFOFLOW_WARM_UP"] = "0"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public movies and track files."""
    if not (folder := os.environ.get("INFOFLOW_REAL_DATA")):
        pytest.skip("INFOFLOW_REAL_DATA is not set")
    return Path(folder)
