import numpy as np

from registra.core.analysis.tissue import detect_tissue
from registra.core.atlas.synthetic import phantom


def test_the_window_stores_and_shows_the_mask_that_is_measured(tab, show, section_at, settle):
    show(section_at(phantom.example_plane()))
    assert not tab.state.document.history.modified
    np.testing.assert_array_equal(
        tab.state.loader.masks(tab.state.item)[0], detect_tissue(tab.state.item).pixels()
    )
    tab.state.document.edit("Choose the channel", tab.state.item.id, channel=0)
    settle()
    assert tab.state.item.tissue.channel == 0
    tab.state.document.undo()
    settle()
    assert tab.state.item.tissue.channel is None
