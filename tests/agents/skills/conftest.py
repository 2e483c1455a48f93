import pytest

from tests.support.skills import ClawHub, skill_text


@pytest.fixture
def hub(settings):
    server = ClawHub()
    server.skills["ann", "weather"] = {
        "SKILL.md": skill_text("weather"),
        "scripts/get.sh": "#!/bin/sh\necho sunny",
    }
    settings.CLAWHUB_URL = server.url
    yield server
    server.shutdown()
    server.server_close()
