"""The window starts without the libraries that only jobs need."""

import subprocess
import sys

HEAVY = """
asyncio chardet contourpy eyepy filelock h5py imagecodecs jinja2 joblib matplotlib natsort nibabel
nrrd numpy.random openpyxl pandas psutil pydicom python_calamine rich safetensors scipy.interpolate
scipy.linalg scipy.ndimage scipy.optimize scipy.sparse scipy.spatial scipy.special scipy.stats
shapely skimage.draw skimage.filters skimage.morphology skimage.transform sklearn tifffile torch
xgboost zarr
"""
START_UP = """
import sys, traceback

class Witness:
    def find_spec(self, name, *_):
        ours = [each for each in traceback.extract_stack() if "/core/" in each.filename
                or "/gui/" in each.filename] if name in sys.argv else []
        if ours:
            print(f"{ours[-1].filename}:{ours[-1].lineno} imports {name}")

sys.meta_path.insert(0, Witness())
from PySide6.QtWidgets import QApplication
from registra.gui import main

def start(window, files):
    is_light = window.welcome.isVisible() and "pyqtgraph" not in sys.modules
    window.files.new()
    print(is_light and window.pages.tab.isVisible(), sorted(sys.modules.keys() & sys.argv))
    QApplication.exec = lambda *_: 0

main.MainWindow.start = start
sys.exit(main.run([]))
"""


def test_the_window_is_ready_before_any_heavy_library_is_imported():
    """To mend a failure, move the import that it names into the function that uses it."""
    command = [sys.executable, "-c", START_UP, *HEAVY.split()]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout.strip()) == (0, "True []"), ran.stdout + ran.stderr
