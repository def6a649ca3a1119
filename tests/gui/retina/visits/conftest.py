import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest


@pytest.fixture
def show_visits(window, settle):
    """Open a project on the Visits page, for a grader who has given a name."""

    def show(project=None):
        page = window.pages.tabs[1].visits
        window.document.grader.set("AB", False)
        window.pages.setCurrentWidget(page)
        if project:
            window.document.reset(project)
        settle()
        return page.board

    return show


@pytest.fixture
def board(example_visits, show_visits):
    return show_visits(example_visits)


@pytest.fixture
def click(settle):
    """Click a widget, in its middle or at a point, and wait for what that starts."""

    def click(widget, at=None, modifiers=Qt.KeyboardModifier.NoModifier):
        assert widget.isVisible() and widget.isEnabled()
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, modifiers, at or widget.rect().center())
        settle()

    return click
