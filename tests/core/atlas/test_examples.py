import doctest
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    "module", ["placing.placement", "placing.refining", "placing.judging", "series.joint_fit"]
)
def test_the_examples_in_the_docstrings_run(module):
    results = doctest.testmod(import_module(f"registra.core.atlas.{module}"))
    assert results.attempted and not results.failed
