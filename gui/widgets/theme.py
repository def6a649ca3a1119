"""Light and dark themes, the colours of overlays, and icons tinted to match."""

from functools import cache
from importlib.resources import files

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QApplication

# The retina paper's green, magenta and yellow, with the usual traffic lights.
_STANDARD = {
    "fundus_vessels": "#20e040",
    "en_face_vessels": "#ff30ff",
    "mapped_points": "#ffe600",
    "outline": "#35d0ff",
    "highlight": "#ffb000",
    "window": "#35d0ff",
    "track": "#7dffea",
    "grid": "#ffffff",
    "landmark": "#ff9020",
    "selected": "#ffffff",
    "inactive": "#9aa0a8",
    "fold": "#ff2d2d",
    "unsupported": "#0a1a8c",
    "ok": "#2e9e57",
    "check": "#d98e04",
    "failed": "#d94545",
    "waiting": "#8a9099",
}
# Okabe and Ito's colours, which stay apart under each common colour-vision deficiency.
_COLOUR_BLIND = _STANDARD | {
    "fundus_vessels": "#56b4e9",
    "en_face_vessels": "#e69f00",
    "mapped_points": "#ffffff",
    "outline": "#56b4e9",
    "highlight": "#f0e442",
    "window": "#f0e442",
    "landmark": "#f0e442",
    "fold": "#cc79a7",
    "ok": "#0072b2",
    "check": "#e69f00",
    "failed": "#cc79a7",
}
_ROLES = ("Window", "Base", "AlternateBase", "Button", "Text", "PlaceholderText", "Mid", "Link")
_THEMES = {
    "light": "#f1f2f4 #ffffff #f6f7f9 #fafbfc #1c1f24 #69707a #c9cdd3 #1769c4",
    "dark": "#26292e #1b1d21 #22252a #34383f #e6e8eb #9aa1ab #484d56 #6db3ff",
}
CANVAS_BACKGROUND = "#101113"
"""Images are read against near-black in both themes."""

_colours = dict(_STANDARD)


def colour(role: str) -> str:
    """Return the colour of an overlay or a status, as `#rrggbb`. A colour is returned as it is."""
    return _colours.get(role, role)


def apply(name: str, colour_blind: bool) -> None:
    """Switch the application to the `light`, `dark` or `system` theme."""
    _colours.update(_COLOUR_BLIND if colour_blind else _STANDARD)
    if name not in _THEMES:
        name = "dark" if QApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else "light"
    shades = dict(zip(_ROLES, _THEMES[name].split(), strict=True))
    shades |= dict.fromkeys(("WindowText", "ButtonText", "ToolTipText"), shades["Text"])
    shades |= {"ToolTipBase": shades["Base"], "Highlight": "#2f74c8", "HighlightedText": "#ffffff"}
    palette = QPalette(QColor(shades["Button"]), QColor(shades["Window"]))
    for role, shade in shades.items():
        palette.setColor(QPalette.ColorRole[role], QColor(shade))
    for role in ("Text", "WindowText", "ButtonText"):
        palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole[role], QColor("#868c95"))
    if QApplication.style().name() != "fusion":
        QApplication.setStyle("Fusion")  # the one style that follows a palette on every system
    QApplication.setPalette(palette)
    # Fusion outlines a check box in a darker window colour, which a dark theme cannot show.
    outlined = QPalette(palette)
    if name == "dark":
        outlined.setColor(QPalette.ColorRole.Window, QColor("#a4abb5"))
    by_class = dict.fromkeys(("QCheckBox", "QTableView", "QTreeView"), outlined)
    for widgets, own in (by_class | {"QHeaderView": palette}).items():
        QApplication.setPalette(own, widgets)  # type: ignore[arg-type]  # the stub is wrong


def icon(name: str, tint: str | None = None) -> QIcon:
    """Return `resources/icons/NAME.svg`, with its `currentColor` in the theme's text colour."""
    return _tinted(name, tint or QApplication.palette().text().color().name())


@cache
def _tinted(name: str, tint: str) -> QIcon:
    drawing = files("registra.resources").joinpath("icons", f"{name}.svg").read_text("utf-8")
    renderer = QSvgRenderer(drawing.replace("currentColor", tint).encode())
    result = QIcon()
    for side in (20, 40, 80):
        pixmap = QPixmap(side, side)
        pixmap.fill(Qt.GlobalColor.transparent)
        with QPainter(pixmap) as painter:
            renderer.render(painter)
        result.addPixmap(pixmap)
    return result
