import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHIPPED = ("cli", "core", "gui", "resources")


def test_the_wheel_holds_every_module_and_weight_file_and_nothing_else(tmp_path):
    source = tmp_path / "source"  # a build writes beside its source
    for folder in (*SHIPPED, "tests", "benchmarks"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__py*", "out")
        )
    for name in ("app.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    files = [path for folder in SHIPPED for path in (source / folder).rglob("*") if path.is_file()]
    wanted = {f"registra/{path.relative_to(source).as_posix()}" for path in files}

    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == wanted | {"registra/app.py"}
    assert any(name.endswith(".safetensors") for name in held)
    assert not any(name.endswith((".pkl", ".pickle", ".pt", ".pth", ".joblib")) for name in held)
