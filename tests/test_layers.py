import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
QT = ("PySide6", "pyqtgraph", "superqt", "qtpy", "shiboken6")


def imports_of(path):
    """Return every name that a module imports, within functions too."""
    package = ".".join(("registra", *path.relative_to(ROOT).parent.parts))
    names = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names |= {f"{module}.{alias.name}" for alias in node.names}
    return names


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("core", ("registra.gui", "registra.cli", "registra.app", "registra.benchmarks", *QT)),
        ("core/atlas", ("registra.core.retina",)),
        ("core/retina", ("registra.core.atlas",)),
        ("cli", ("registra.gui", "registra.app", "registra.benchmarks", *QT)),
        ("gui", ("registra.cli", "registra.app", "registra.benchmarks")),
    ],
)
def test_imports_go_one_way(folder, forbidden):
    imports = [(path, name) for path in (ROOT / folder).rglob("*.py") for name in imports_of(path)]
    assert any(name.startswith("registra.core.") for _, name in imports)
    prefixes = tuple(f"{name}." for name in forbidden)
    assert [(path, name) for path, name in imports if f"{name}.".startswith(prefixes)] == []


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
