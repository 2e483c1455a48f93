import os
import subprocess
import sys

import pytest

from tests.support.process import ROOT


@pytest.mark.timeout(600)
def test_search_behaves_the_same_on_postgresql(new_postgres_database):
    files = [f"tests/memory/test_{name}.py" for name in ("search", "embeddings", "knowledge", "forgetting")]
    environment = os.environ | {"MOZI_TEST_DATABASE_URL": new_postgres_database()}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *files],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
