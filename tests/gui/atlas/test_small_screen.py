"""Every page of both tabs fits a laptop's screen, however long the user's names are."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication, QScrollArea, QTabWidget

from registra.core.atlas.synthetic.phantom import example_plane
from registra.core.io.atlases import link_to, open_atlas
from registra.core.project.points import SavedPoints
from registra.core.project.project import Project
from registra.core.project.specimen import Specimen
from registra.gui.widgets.controls import AdvancedSwitch

SMALL_SCREEN = QSize(1366, 700)
"""A laptop's 1366 x 768, less the title bar and the task bar."""
LONG = "a name that goes on and on " * 4


def test_every_page_fits(window, settle, example, section_at, example_eye):
    def assert_it_fits(title):
        settle()
        assert window.minimumSizeHint().boundedTo(SMALL_SCREEN) == window.minimumSizeHint(), title
        assert window.size() == SMALL_SCREEN, title

    cells = [SavedPoints.of(LONG, [(450, 380)])]
    specimens = [Specimen(name=LONG + each, group=LONG + each) for each in "ab"]
    sections = [
        section_at(example_plane(), id=str(n), specimen=specimens[n // 2].name, point_sets=cells)
        for n in range(3)
    ]
    atlas, eye = link_to(open_atlas(example[0])), example_eye.replace(subject=LONG, visit=LONG)
    window.resize(SMALL_SCREEN)
    window.document.reset(Project(atlas=atlas, specimens=specimens, sections=sections, eyes=[eye]))
    window.show_welcome()
    assert_it_fits("Welcome")
    for number in range(window.pages.count()):
        window.pages.setCurrentWidget(page := window.pages.widget(number))
        for switch in page.findChildren(AdvancedSwitch):
            switch.setChecked(True)
        assert_it_fits(window.pages.tabText(number))
        for inner in filter(QTabWidget.isVisible, page.findChildren(QTabWidget)):
            for index in range(inner.count()):
                inner.setCurrentIndex(index)
                assert_it_fits(title := inner.tabText(index))
                if isinstance(area := inner.currentWidget(), QScrollArea):
                    assert area.horizontalScrollBar().maximum() == 0, title
    assert QApplication.activeWindow() is window  # No control has flashed up as a window.
