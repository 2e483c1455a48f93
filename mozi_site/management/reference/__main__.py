import os
import tempfile
from pathlib import Path

import django

with tempfile.TemporaryDirectory() as home:
    os.environ |= {"DJANGO_SETTINGS_MODULE": "mozi_site.settings", "MOZI_HOME": home}
    os.environ |= {"DATABASE_URL": "", "REDIS_URL": ""}
    django.setup()
    from mozi_site import installation
    from mozi_site.management.reference.pages import PAGES

    installation.migrate()
    for name, page in PAGES.items():
        (Path(__file__).parents[3] / name).write_text(page(), encoding="utf-8")
