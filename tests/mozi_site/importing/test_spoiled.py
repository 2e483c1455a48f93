import io
import random
from contextlib import suppress

import pytest
from django.core.management import CommandError, call_command

from mozi_site import installation
from tests.mozi_site.importing import samples
from tests.support.factories import PersonFactory
from tests.support.mangling import mangled

SOURCES = {"openmozi": samples.openmozi(), "nanobot": samples.NANOBOT, "octobot": samples.OCTOBOT}


@pytest.mark.parametrize("source", SOURCES)
def test_any_source_is_imported_or_refused_in_words(db, tmp_path, monkeypatch, source):
    monkeypatch.setattr(installation, "migrate", lambda: None)  # most of an import's time
    monkeypatch.setenv("ROUTER_KEY", "sk-router")
    PersonFactory(username="owner")
    imported = 0
    for seed in range(12):
        folder = samples.write(tmp_path / str(seed), mangled(SOURCES[source], random.Random(seed)))
        with suppress(CommandError):
            call_command("import", str(folder), "--dry-run", "--owner", "owner", stdout=io.StringIO())
            imported += 1
    assert imported
