import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public recordings, which the project does not ship."""
    if "EDGE_SA_DATA" not in os.environ:
        pytest.skip("EDGE_SA_DATA does not name the folder of public recordings")
    return Path(os.environ["EDGE_SA_DATA"])
