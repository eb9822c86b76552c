import importlib

import pytest

from edge_sa.cython_ext import VARIANTS


@pytest.fixture(params=VARIANTS, scope="module")
def kernels(request):
    """Each build that this processor can run."""
    return importlib.import_module(f"edge_sa.cython_ext._{request.param}")
