import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from registra.core.base.errors import RegistraError
from registra.core.data.source import Source
from registra.core.project.section import Section
from registra.core.project.tissue_mask import TissueMask

SOURCE = Source(path="/a.png", digest="abc")
MASK = TissueMask.of(np.eye(4, dtype=bool), SOURCE, None)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=20)))
def test_a_mask_survives_saving(pixels):
    section = Section(id="a", source=SOURCE, tissue=TissueMask.of(pixels, SOURCE, None))
    loaded = Section.model_validate_json(section.model_dump_json())
    np.testing.assert_array_equal(loaded.tissue.pixels(), pixels)


def test_a_mask_lasts_as_long_as_its_pixels():
    section = Section(id="a", source=SOURCE, tissue=MASK)
    for change in ({"digest": "other"}, {"scene": 1}, {"crop": (0, 0, 2, 2)}):
        assert section.replace(source=SOURCE.replace(**change)).tissue is None
    assert section.replace(channel=0).tissue is None
    assert (
        section.replace(looks=[{"shown": False}], source=Source(path="/moved.png")).tissue == MASK
    )


@pytest.mark.parametrize("changes", ["", "é", "AAAA", MASK.changes[:8]])
def test_a_damaged_mask_is_refused(changes):
    with pytest.raises(RegistraError, match="damaged"):
        MASK.replace(changes=changes).pixels()
