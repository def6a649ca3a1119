import numpy as np

from registra.core.analysis.tissue import detect_tissue
from registra.core.atlas.synthetic import phantom


def test_the_window_stores_and_shows_the_mask_that_is_measured(tab, show, section_at, settle):
    show(section_at(phantom.example_plane()))
    assert not tab.document.history.modified
    np.testing.assert_array_equal(tab.loader.masks(tab.item)[0], detect_tissue(tab.item).pixels())
    tab.document.edit("Choose the channel", tab.item.id, channel=0)
    settle()
    assert tab.item.tissue.channel == 0
    tab.document.undo()
    settle()
    assert tab.item.tissue.channel is None
