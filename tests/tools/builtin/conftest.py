import pytest

from tests.tools.builtin.doubles import Call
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
