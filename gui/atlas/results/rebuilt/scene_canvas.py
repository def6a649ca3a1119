"""A scene that the mouse turns. It is drawn roughly while it moves, and finely once it rests."""

import time
from functools import partial

import numpy as np
from PIL.Image import Image
from PySide6.QtCore import QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QWidget

from .....core.exports.scene.camera import Camera
from .....core.exports.scene.parts import Colour, Scene
from .....core.exports.scene.render import LIGHT, render
from ....state.worker import Worker

_DEGREES_A_PIXEL = 0.4
_ZOOM_A_NOTCH = 1.2
_REST_MS = 180
_DRAFT_SECONDS = 0.04
_DRAFT_FINENESS = (0.3, 0.8)
_KEY_TURNS = {
    Qt.Key.Key_Left: (10, 0),
    Qt.Key.Key_Right: (-10, 0),
    Qt.Key.Key_Up: (0, -10),
    Qt.Key.Key_Down: (0, 10),
}


class SceneCanvas(QWidget):
    """A drag turns the scene, the other buttons move it, and the wheel zooms.

    Attributes
    ----------
    image
        The picture on show. It is None from a change until the next paint.
    """

    moved = Signal()

    def __init__(self, worker: Worker) -> None:
        super().__init__(minimumWidth=280, minimumHeight=240)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self._worker, self._grip, self._fineness = worker, QPointF(), 0.6
        self.scene: Scene | None = None
        self.image: QImage | None = None
        self.camera, self.message = Camera(), ""
        self.background: Colour = LIGHT
        self._at_rest = QTimer(self, singleShot=True, interval=_REST_MS)
        self._at_rest.timeout.connect(self._refine)

    def show_scene(self, scene: Scene | None, background: Colour, message: str = "") -> None:
        """Show a scene, or with none a message."""
        if (scene, background, message) != (self.scene, self.background, self.message):
            self.scene, self.background, self.message = scene, background, message
            self.image = None
            self._refine()
            self.update()

    def look(self, camera: Camera) -> None:
        """Show the scene from elsewhere."""
        self.camera, self.image = camera, None
        self._worker.forget(self)
        self._at_rest.start()
        self.update()

    def paintEvent(self, event: object) -> None:
        with QPainter(self) as painter:
            if self.scene is None:
                middle = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(20, 0, -20, 0), middle, self.message)
                return
            self.image = self.image or self._draft(self.scene)
            painter.drawImage(self.rect(), self.image)

    def resizeEvent(self, event: object) -> None:
        self.look(self.camera)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._grip = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        step, self._grip = event.position() - self._grip, event.position()
        if self.scene is None or not event.buttons():
            return
        if event.buttons() == Qt.MouseButton.LeftButton and not event.modifiers():
            self._turn(-_DEGREES_A_PIXEL * step.x(), _DEGREES_A_PIXEL * step.y())
        else:
            scale = self.camera.pixels_a_um(self.scene.atlas, (self.width(), self.height()))
            self.look(self.camera.shifted(step.x() / scale, step.y() / scale))

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.look(self.camera.zoomed(_ZOOM_A_NOTCH ** (event.angleDelta().y() / 120)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if turn := _KEY_TURNS.get(event.keyCombination().key()):
            self._turn(*turn)
        else:
            super().keyPressEvent(event)

    def _turn(self, azimuth: float, elevation: float) -> None:
        self.look(self.camera.turned(azimuth, elevation))
        self.moved.emit()

    def _draft(self, scene: Scene) -> QImage:
        """Draw at once, and suit the next draft's size to how long this one took."""
        start, size = time.thread_time(), (self.width(), self.height())
        image = _as_qimage(render(scene, self.camera, size, self.background, self._fineness))
        spare = _DRAFT_SECONDS / max(time.thread_time() - start, 1e-3)
        self._fineness = float(np.clip(self._fineness * spare**0.25, *_DRAFT_FINENESS))
        return image

    def _refine(self) -> None:
        self._at_rest.stop()
        self._worker.forget(self)
        if self.scene is not None:
            ratio = self.devicePixelRatio()
            size = round(ratio * self.width()), round(ratio * self.height())
            job = partial(render, self.scene, self.camera, size, self.background, max(2 / ratio, 1))
            self._worker.latest(self, job, self._keep)

    def _keep(self, picture: Image) -> None:
        self.image = _as_qimage(picture)
        self.update()


def _as_qimage(picture: Image) -> QImage:
    width, height = picture.size
    return QImage(picture.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888).copy()
