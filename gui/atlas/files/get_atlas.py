"""The dialog that leads a newcomer to a first real atlas."""

from collections.abc import Callable
from html import escape
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QDoubleSpinBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....core.io import atlases
from ....core.io.atlases import guide
from ...widgets import dialogs
from ...widgets.labels import plain_label
from .atlas_chooser import VOLUMES, AtlasChooser

_OWN = (
    "Any TIFF, NIfTI, NRRD or Woolz volume can be an atlas, and so can a BrainGlobe folder.\n\n"
    "Labels are optional. A label volume that lies beside the grey one is found, with its names "
    "in an ITK-SNAP label file or Allen's structure graph. The atlas's button also lets you choose "
    "the labels and set the voxel size afterwards."
)


class GetAtlasDialog(QDialog):
    """Lists what is installed or can be downloaded, and says where EMAP's embryos are."""

    def __init__(self, chooser: AtlasChooser, parent: QWidget) -> None:
        super().__init__(parent)
        self._atlases = chooser
        self._installed = {atlas.name: atlas for atlas in atlases.installed_atlases()}
        self.setWindowTitle("Get an atlas")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.pages = QTabWidget()
        self.pages.addTab(self._catalogue_page(), "Brains, and installed atlases")
        self.pages.addTab(self._embryo_page(), "Whole mouse embryos")
        self.pages.addTab(self._own_page(), "My own volume")
        close = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        close.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(self.pages)
        column.addWidget(close)
        self.resize(720, 380)

    def _catalogue_page(self) -> QWidget:
        self.search = QLineEdit(placeholderText="Search all of BrainGlobe's atlases")
        self.catalogue = QTreeWidget()
        self.catalogue.setRootIsDecorated(False)
        self.catalogue.setHeaderLabels(["Atlas", "What it is"])
        self.catalogue.setStyleSheet("QTreeView::item { padding: 4px 2px }")
        self.take = QPushButton(default=True)
        notes = {
            name: ", ".join(filter(None, ("Installed", atlas.version, atlas.stage)))
            for name, atlas in self._installed.items()
        }
        for suggestion in guide.SUGGESTED_ATLASES:
            notes.setdefault(suggestion.name, suggestion.advice)
        for name in atlases.downloadable_atlases():
            notes.setdefault(name, "")
        self.catalogue.addTopLevelItems([QTreeWidgetItem(list(row)) for row in notes.items()])
        self.catalogue.setColumnWidth(0, 230)
        self.catalogue.currentItemChanged.connect(self._offer)
        self.catalogue.itemDoubleClicked.connect(self._take)
        self.search.textChanged.connect(self._filter)
        self.take.clicked.connect(self._take)
        self._filter("")
        note = plain_label("A download needs the internet once. The atlas stays installed.", True)
        return _page(self.search, self.catalogue, last_row=[note, self.take])

    def _embryo_page(self) -> QWidget:
        self.day = QDoubleSpinBox(prefix="E", decimals=1, singleStep=0.5)
        self.day.setRange(guide.THEILER_STAGES[0].first_day, guide.THEILER_STAGES[-1].last_day)
        self.stages = QLabel(wordWrap=True, openExternalLinks=True)
        self.day.valueChanged.connect(self._show_stages)
        self.day.setValue(13)
        links = (
            f"{_link(guide.EMAP_COLLECTION, 'All of EMAP’s models')} · "
            f"{_link(guide.EMAPA_ONTOLOGY, 'The EMAPA ontology (emapa.obo)')}"
        )
        steps = "".join(f"<li>{escape(step)}</li>" for step in guide.EMAP_STEPS)
        text = f"<p>The eMouse Atlas Project (EMAP) has a model for each stage.</p><ol>{steps}</ol>"
        age = QWidget()
        row = QHBoxLayout(age)
        row.setContentsMargins(0, 8, 0, 0)
        row.addWidget(QLabel("My embryo's age"))
        row.addWidget(self.day)
        row.addWidget(self.stages, 1)
        folder = self._chooser("Import the folder…", dialogs.choose_folder, lambda: True)
        guidance = QLabel(f"{text}<p>{links}</p>", wordWrap=True, openExternalLinks=True)
        return _page(guidance, age, None, last_row=[QLabel(), folder])

    def _own_page(self) -> QWidget:
        install = QCheckBox("Install a copy, to open it by name later")
        volume = self._chooser(
            "Open a volume…",
            lambda parent, title: dialogs.choose_file(parent, title, VOLUMES),
            install.isChecked,
        )
        folder = self._chooser("Open a folder…", dialogs.choose_folder, install.isChecked)
        return _page(plain_label(_OWN), None, last_row=[install, volume, folder])

    def _chooser(
        self, text: str, ask: Callable[[QWidget, str], Path | None], install: Callable[[], bool]
    ) -> QPushButton:
        def choose() -> None:
            if not (path := ask(self, text.removesuffix("…"))):
                return
            if install():
                self._atlases.fetch(
                    "Importing the atlas", lambda p: atlases.import_atlas(path, progress=p)
                )
            else:
                self._atlases.open(path)
            self.accept()

        button = QPushButton(text, autoDefault=False)
        button.clicked.connect(choose)
        return button

    def _filter(self, text: str) -> None:
        """With no search, list only the installed and the suggested."""
        words, first = text.casefold().split(), None
        for row in self.catalogue.findItems("", Qt.MatchFlag.MatchContains):
            about = f"{row.text(0)} {row.text(1)}".casefold()
            shown = all(word in about for word in words) if words else bool(row.text(1))
            row.setHidden(not shown)
            first = row if shown and first is None else first
        self.catalogue.setCurrentItem(first or QTreeWidgetItem())
        self._offer()

    def _offer(self) -> None:
        row = self.catalogue.currentItem()
        self.take.setEnabled(row is not None)
        self.take.setText("Open" if row and row.text(0) in self._installed else "Download")

    def _take(self) -> None:
        row = self.catalogue.currentItem()
        assert row is not None  # or the button is disabled
        name = row.text(0)
        if name in self._installed:
            self._atlases.open(self._installed[name].path)
        else:
            self._atlases.fetch(
                f"Downloading {name}", lambda p: atlases.download_atlas(name, progress=p)
            )
        self.accept()

    def _show_stages(self, day: float) -> None:
        best, *others = (_link(stage.url, str(stage)) for stage in guide.theiler_stages(day))
        also = f" It may also be {' or '.join(others)}." if others else ""
        self.stages.setText(f"Take <b>{best}</b>.{also}")


def _link(url: str, text: str) -> str:
    return f'<a href="{url}">{text}</a>'


def _page(*widgets: QWidget | None, last_row: list[QWidget]) -> QWidget:
    """Stack widgets, with space for each None, over a row whose first widget stretches."""
    page, row = QWidget(), QHBoxLayout()
    column = QVBoxLayout(page)
    for widget in widgets:
        column.addStretch() if widget is None else column.addWidget(widget)
    for index, widget in enumerate(last_row):
        row.addWidget(widget, int(index == 0))
    column.addLayout(row)
    return page
