"""`make test-postgres`: pytest, with these arguments, on a PostgreSQL that lasts as long as the run."""

import os
import subprocess
import sys

from tests.support.services import Postgres

with Postgres() as postgres:
    environment = os.environ | {"MOZI_TEST_DATABASE_URL": postgres.create_database()}
    sys.exit(subprocess.run([sys.executable, "-m", "pytest", *sys.argv[1:]], env=environment).returncode)
