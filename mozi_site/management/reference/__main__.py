import os
import tempfile
from pathlib import Path

import django

lazy from mozi_site import installation
lazy from mozi_site.management.reference.pages import PAGES

with tempfile.TemporaryDirectory() as home:
    os.environ |= {"DJANGO_SETTINGS_MODULE": "mozi_site.settings", "MOZI_HOME": home}
    os.environ |= {"DATABASE_URL": "", "REDIS_URL": ""}
    django.setup()

    installation.migrate()
    for name, page in PAGES.items():
        (Path(__file__).parents[3] / name).write_text(page(), encoding="utf-8")
