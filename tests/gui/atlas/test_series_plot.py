from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from registra.core.atlas.synthetic import phantom


def test_a_click_chooses_a_section_even_on_a_plot_with_no_room(tab, show, section_at, qapp):
    show(*(section_at(phantom.example_plane(), id=name) for name in "ab"))
    plot = tab.evidence.series
    for index, height in ((1, plot.height()), (0, 20)):
        plot.setFixedHeight(height)
        qapp.processEvents()
        point = QPointF(*(values[index] for values in plot.points.getData()))
        at = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(point))
        QTest.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=at)
        assert tab.state.item.id == "ab"[index]
