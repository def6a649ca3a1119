import gc
import weakref

from PySide6.QtCore import Qt

from registra.gui.state.collector import Collector


class Cycle:
    def __init__(self):
        self.itself = self


def test_a_few_cycles_go_at_once_and_a_flood_when_the_person_turns_away(qapp):
    collector = Collector(qapp)
    try:
        gc.collect()
        few = [weakref.ref(Cycle()) for _ in range(5000)]
        collector.collect()
        assert not any(each() for each in few)
        flood = [weakref.ref(Cycle()) for _ in range(60_000)]
        collector.collect()
        assert flood[0]() is not None
        qapp.applicationStateChanged.emit(Qt.ApplicationState.ApplicationInactive)
        assert not any(each() for each in flood)
    finally:
        collector.stop()
        collector.deleteLater()
        gc.unfreeze()
        gc.enable()
