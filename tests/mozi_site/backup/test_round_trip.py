"""Real commands, on real installations."""

import json
import os
import sqlite3
import stat
from contextlib import closing
from uuid import UUID

import pytest

from tests.support.emulator import Say
from tests.support.process import ROOT, Installation

JOB = {"name": "stand-up", "owner": "li", "bot": "mozi", "schedule": {"cron": "0 9 1 1 *"}, "message": "Go"}
BOT = {"name": "ding", "agent": "mozi", "platform": "dingtalk", "app_key": "k", "app_secret": "ding-secret"}


@pytest.fixture
def another(tmp_path_factory):
    made = []

    def make(**environment):
        made.append(Installation(tmp_path_factory.mktemp("another"), **environment))
        return made[-1]

    yield make
    for installation in made:
        installation.close()


def inside(installation, code):
    start = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from tests.mozi_site.backup.seed import *"
    return installation.run("shell", "-v", "0", "-c", f"{start}; {code}").stdout


def files_of(home):
    found = {}
    for path in sorted(home.rglob("*")):
        name, status = str(path.relative_to(home)), path.lstat()
        if "/" in name and not name.startswith(("logs", "whatsapp")):
            content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            times = None if path.is_symlink() else int(status.st_mtime)
            found[name] = (status.st_mode, status.st_nlink, times, content)
    return found


def put_files(home):
    for name in ("workspaces/1/报告/a b.txt", "attachments/ab/abc", "skills/x/SKILL.md", "plugins/p.txt"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(name)
    workspace = home / "workspaces/1"
    (workspace / "empty").mkdir()
    (workspace / "poetry.lock").write_bytes(os.urandom(3 * 2**20))
    (workspace / os.fsdecode(b"\xb1\xa8\n" + b"n" * 200)).touch(0o755)
    (workspace / "outside").symlink_to("/etc")
    os.link(home / "attachments/ab/abc", workspace / "same")


@pytest.mark.timeout(600)
def test_a_backup_goes_to_postgres_and_back_row_for_row_and_file_for_file(
    another, model, new_postgres_database, tmp_path
):
    source = another(MOZI_SECRET_KEY="from the environment " * 3)
    source.configure(model, bots=[BOT], jobs=[JOB])
    put_files(source.home)
    remember = "memories.save(Memory(agent=Agent.objects.get(), text='三号电机扭矩上限 12 Nm'))"
    expected = json.loads(inside(source, f"{remember}; fill(); describe()"))
    assert all(expected.values())
    next(bot for bot in expected["bots.Bot"] if bot["name"] == "ding")["enabled"] = False
    expected["scheduling.Job"][0] |= {"enabled": False, "paused_because": "Restored from a backup."}
    expected["agents.Process"] = []
    expected["agents.Turn"][0] |= {"state": "running", "process": str(UUID(int=0)), "stop_requested": True}
    expected["bots.Connection"][0]["process"] = None

    previous = source
    for vendor, url in (("postgresql", new_postgres_database()), ("sqlite", "")):
        archive, target = tmp_path / f"for-{vendor}.tar.gz", another(DATABASE_URL=url)
        previous.run("backup", str(archive))
        assert stat.S_IMODE(archive.stat().st_mode) == 0o600
        target.run("restore", str(archive))
        new_space = (
            "Space.objects.create(agent=Agent.objects.first(), person=Person.objects.get(username='gone'))"
        )
        rows, new_id = inside(target, f"describe(); s = {new_space}; print(s.pk); s.delete()").splitlines()
        assert json.loads(rows) == expected | {"vendor": vendor}
        assert int(new_id) == {"postgresql": 3, "sqlite": 4}[vendor]  # never the id of a deleted space
        assert files_of(target.home) == files_of(source.home)
        assert stat.S_IMODE((target.home / "secret.key").stat().st_mode) == 0o600
        previous = target


@pytest.mark.timeout(600)
def test_a_backup_of_a_running_server_answers_in_webchat(installation, another, model, tmp_path):
    archive = str(tmp_path / "mozi.tar.gz")
    installation.configure(model, jobs=[JOB])
    li = installation.user()
    installation.start()
    model.script(Say("It is 12 Nm."), Say("Still 12."))
    chat = li.chat()
    chat.ask("What is the torque limit?")
    (installation.home / "whatsapp/1").mkdir(parents=True)
    with closing(sqlite3.connect(installation.home / "whatsapp/1/session.db")) as session:
        session.executescript("PRAGMA journal_mode=WAL; CREATE TABLE keys (k); INSERT INTO keys VALUES (7)")
        installation.run("backup", archive)
    assert "Mozi is running" in installation.run("restore", archive, "--overwrite", check=False).stderr

    target = another()
    target.apply({"people": [{"username": "stranger"}]})
    (target.home / "workspaces/9").mkdir(parents=True)
    assert "--overwrite" in target.run("restore", archive, check=False).stderr
    assert "Paused jobs: 1" in target.run("restore", archive, "--overwrite").stdout
    assert not (target.home / "workspaces/9").exists()
    with closing(sqlite3.connect(target.home / "whatsapp/1/session.db")) as session:
        assert session.execute("SELECT k FROM keys").fetchall() == [(7,)]

    target.start()
    again = type(chat)(target.user(), chat.id)
    assert again.ask("And now?") == "Still 12."
    assert again.texts() == ["What is the torque limit?", "It is 12 Nm.", "And now?", "Still 12."]


@pytest.mark.timeout(600)
def test_a_backup_of_an_earlier_schema_is_migrated(installation, another, tmp_path):
    archive = str(tmp_path / "mozi.tar.gz")
    installation.apply({"people": [{"username": "li", "groups": ["engineers"]}]})
    installation.run("migrate", "axes", "0001", "--skip-checks")
    installation.run("backup", archive)
    target = another()
    target.run("restore", archive)
    check = "call_command('migrate', '--check'); print(Person.objects.get().groups.get())"
    assert inside(target, f"from django.core.management import call_command; {check}") == "engineers\n"
