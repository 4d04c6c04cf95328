import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def checkout(tmp_path):
    """The project's files as they stand, with no environment, history, keys or caches."""
    ignored = shutil.ignore_patterns(".*", "__pycache__", "dist")
    return shutil.copytree(ROOT, tmp_path / "checkout", ignore=ignored)
