"""The real settings, on a home of their own. MOZI_TEST_DATABASE_URL runs the suite on PostgreSQL."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="mozi-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in list(os.environ):
    if _name.endswith(("_API_KEY", "_BASE_URL")) or _name in (
        "REDIS_URL",
        "MOZI_PUBLIC_URL",
        "MOZI_SECRET_KEY",
    ):
        del os.environ[_name]
os.environ |= {"MOZI_HOME": _home, "DATABASE_URL": os.environ.get("MOZI_TEST_DATABASE_URL", "")}
os.environ |= {"MOZI_USER_SKILLS": f"{_home}/user-skills", "MOZI_SKILL_PATH": "", "MOZI_CLAWHUB_URL": ""}

from mozi_site.settings import *  # noqa: E402, F403
from mozi_site.settings import DATABASES  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/tests.sqlite3"}  # a file, which threads can share
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DRAIN_SECONDS = 0
