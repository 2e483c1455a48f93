import pytest

from boards.ssh import pool
from tests.boards.helpers import Bench, add_board
from tests.support.sshd import Sshd


@pytest.fixture
def sshd(tmp_path):
    with Sshd(tmp_path / "board") as server:
        yield server
        while pool._links:
            pool._links.popitem()[1].close()


@pytest.fixture
def arm(site, sshd):
    """arm-07, on which engineers approve their own changes."""
    site.change_agent(messages_per_minute=0)
    return add_board(sshd.entry("arm-07", groups=["engineers"], ros_domain_id=7, tags=["arms"]))


@pytest.fixture
def li(site):
    return site.user("li", groups=["engineers"], name="Li")


@pytest.fixture
def bench(arm, li, model):
    """Li, connected to arm-07."""
    made = Bench(li, model)
    made.chat.ask("/connect arm-07")
    return made


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(pool, "ANSWER_SECONDS", 3)
