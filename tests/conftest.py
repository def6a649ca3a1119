import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

# Set at import, so that subprocesses and module-level code stay out of the user's folders too.
_home = tempfile.TemporaryDirectory(prefix="registra-tests-", ignore_cleanup_errors=True)
for variable in ("REGISTRA_CACHE", "REGISTRA_DATA", "BRAINGLOBE_CONFIG_DIR"):
    os.environ[variable] = str(Path(_home.name, variable.lower()))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def example_visits():
    """The synthetic eye with three visits, really joined, and with no outlines."""
    from registra.core.workflows.examples import example_visits_project

    return example_visits_project(outlined=False)
