"""What import-linter's contracts, in pyproject.toml, cannot see."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

QT = ("PySide6", "pyqtgraph", "shiboken6")


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("registra.core", "registra.cli", "registra.gui", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # It raises on a circle.
    assert order.index("registra.core.project.item") < order.index("registra.core.api")


def loaded_by(code):
    script = f"{code}\nimport sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_the_whole_engine_loads_without_qt():
    loaded = loaded_by(
        "import importlib, pkgutil, registra.core\n"
        "for module in pkgutil.walk_packages(registra.core.__path__, 'registra.core.'):\n"
        "    try: importlib.import_module(module.name)\n"
        "    except ModuleNotFoundError as error: assert 'registra' not in error.name  # an extra"
    )
    assert "registra.core.retina.registration" in loaded
    assert not loaded & set(QT)


def test_help_loads_nothing_heavy():
    loaded = loaded_by("import sys, registra.app; sys.argv[1:] = ['--help']; registra.app.main()")
    assert "click" in loaded
    assert not loaded & {"numpy", "torch", "pydantic", "rich", *QT}


def test_a_refusal_does_not_wait_for_torch(tmp_path):
    scan, photograph = tmp_path / "scan.npy", tmp_path / "photograph.png"
    scan.write_bytes(b"not an array")
    photograph.write_bytes(b"not a picture")
    line = ["register", str(scan), str(photograph), "--out", str(tmp_path / "out")]
    loaded = loaded_by(f"from registra.cli.main import run; assert run({line!r}) == 1")
    assert "registra.core.io.oct" in loaded
    assert "torch" not in loaded


def test_the_tabs_load_no_engine_and_no_reader():
    loaded = loaded_by("import registra.gui.atlas.atlas_tab, registra.gui.retina.retina_tab")
    assert "pyqtgraph" in loaded
    assert not loaded & {"torch", "matplotlib", "nibabel", "tifffile", "scipy.signal"}


def test_the_commands_and_the_engines_load_no_library_that_they_seldom_need():
    loaded = loaded_by(
        "import registra.core.api, registra.core.atlas.placing.placement\n"
        "import registra.core.retina.registration"
    )
    assert not loaded & {"nibabel", "pydicom", "scipy.interpolate", "scipy.stats", "sympy"}
