import doctest

import pytest

from registra.core.retina import registration
from registra.core.retina.trust import judging
from registra.core.retina.vessels import segmentation


@pytest.mark.parametrize("module", [registration, judging, segmentation])
def test_the_examples_in_the_docstrings_run(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed
