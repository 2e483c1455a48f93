import pytest

from tests.tools.builtin.doubles import Call
from tests.tools.builtin.listener import Listener
from tools.models import AllowedAddress
from tools.sandbox.options import SandboxOptions
from tools.workspace.local import LocalWorkspace


@pytest.fixture
def server_home(tmp_path):
    """A home whose database, key and other space all hold the word SECRET."""
    home = tmp_path / "home"
    for name in ("mozi.sqlite3", "secret.key", "workspaces/2/notes.txt"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("SECRET")
    return home


@pytest.fixture
def root(server_home):
    folder = server_home / "workspaces/1"
    folder.mkdir()
    return folder


@pytest.fixture
def call(server_home, root):
    return Call(LocalWorkspace(root, SandboxOptions(masked=[server_home])))


@pytest.fixture
def private(transactional_db):
    """A loopback listener that nobody has allowed."""
    with Listener() as listener:
        listener.page("/", "SECRET")
        yield listener


@pytest.fixture
def web(transactional_db):
    """A loopback listener whose port an admin has allowed."""
    with Listener() as listener:
        AllowedAddress.objects.create(address="127.0.0.1", port=listener.port)
        yield listener
