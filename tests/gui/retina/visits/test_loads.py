import numpy as np
import pytest

from registra.core.base.errors import RegistraError
from registra.gui.retina.visits.loads import Loads
from registra.gui.state.worker import Worker


class Page:
    """Shows one of many values of 100 bytes, and asks for the next three ahead of time."""

    def __init__(self, worker, most_bytes):
        self.loads, self.read, self.sizes = Loads(worker, self.draw, most_bytes), [], []
        self.number, self.shown = 0, None

    def draw(self):
        with self.loads.asking():
            try:
                self.shown = self.get(self.number)
            except RegistraError as error:
                self.shown = str(error)
            for later in range(self.number + 1, self.number + 4):
                with self.loads.ahead():
                    self.get(later)
        self.sizes.append(self.loads.nbytes)

    def get(self, number):
        def read(progress):
            self.read.append(number)
            if number == 13:
                raise RegistraError("It is gone.")
            return np.full(100, number, np.uint8)

        return self.loads.get(number, read)


@pytest.fixture
def worker():
    made = Worker()
    yield made
    made.close()


@pytest.mark.parametrize(("most_bytes", "is_ready"), [(50, False), (350, True), (900, True)])
def test_stepping_reads_each_value_once_within_the_limit(qtbot, worker, most_bytes, is_ready):
    page = Page(worker, most_bytes)
    for page.number in range(12):
        page.draw()
        assert (page.shown is not None) == (is_ready and page.number > 0)
        qtbot.waitUntil(lambda: not worker.busy)
        assert page.shown[0] == page.number
    assert len(page.read) == len(set(page.read))
    assert max(page.sizes) <= max(most_bytes, 100)


def test_a_failure_is_told_when_it_is_shown_and_not_tried_again(qtbot, worker):
    page = Page(worker, 900)
    for page.number in (12, 13):
        page.draw()
        qtbot.waitUntil(lambda: not worker.busy)
    assert page.shown == "It is gone."
    assert page.read.count(13) == 1
