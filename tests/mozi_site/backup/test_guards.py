import gzip
import io
import os
import random
import tarfile
import threading

import orjson
import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db import connection

from agents.conversations import append, locked
from agents.models import Person, Provider, Turn
from agents.transcript import text_part
from mozi_site.backup import archive, packing, rows
from mozi_site.backup.archive import BackupError
from mozi_site.backup.create import create
from mozi_site.backup.restore import pause, restore
from mozi_site.backup.unpacking import unpack
from tests.support.factories import PersonFactory, ProviderFactory
from tests.support.waiting import eventually


@pytest.fixture
def made(transactional_db, home, tmp_path):
    ProviderFactory(name="office", api_key="sk-very-secret")
    (home / "workspaces/1").mkdir(parents=True)
    (home / "workspaces/1/notes").write_text("before")
    create(tmp_path / "mozi.tar.gz")
    return tmp_path / "mozi.tar.gz"


def contents(path):
    return {member.name: content.read() for member, content in archive.members(path)}


def rewritten(path, change=lambda name, data: data, extra=()):
    """A copy with a true checksum. `change` returns None to leave a member out."""
    found = [(member, change(member.name, content.read())) for member, content in archive.members(path)]
    with tarfile.open(copy := path.with_name("changed.tar.gz"), "w:gz") as tar:
        for member, data in [*found[:-1], *((member, b"") for member in extra), found[-1]]:
            if data is not None:
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return copy


def member(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, str(target)
    return info


def assert_refused(path, home, cause):
    PersonFactory(username="since")
    (home / "workspaces/1/notes").write_text("since")
    with pytest.raises(BackupError, match=cause):
        restore(path, overwrite=True)
    assert Person.objects.filter(username="since").exists()
    assert (home / "workspaces/1/notes").read_text() == "since"
    assert not list(home.glob(".restore-*"))


def test_any_damage_is_noticed(made, home, tmp_path_factory):
    whole, chance = made.read_bytes(), random.Random(1)
    places = [*chance.sample(range(10, len(whole) - 20), 60), len(whole) - 1, len(whole) - 6]
    for place in places:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]):
            made.write_bytes(damaged)
            try:
                unpack(made, tmp_path_factory.mktemp("scratch"))
            except BackupError:
                continue
            # Deflate can spell a run of zeros in several ways, and a flipped byte may hit on another.
            assert gzip.decompress(damaged) == gzip.decompress(whole)
    assert_refused(made, home, "damaged")


def test_a_member_cannot_be_placed_outside(made, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "file").write_text("mine")
    link = member("home/workspaces/link", tarfile.SYMTYPE, outside)
    for extra in (
        [member(f"{outside}/new")],
        [member(f"home/../../{outside.name}/new")],
        [member("database/../../new/0.jsonl")],
        [member("home/mozi.sqlite3")],
        [member("home/skills", tarfile.SYMTYPE, outside)],
        [member("home/workspaces/device", tarfile.CHRTYPE)],
        [link, member("home/workspaces/link/new")],
        [link, member("home/workspaces/hard", tarfile.LNKTYPE, "home/workspaces/link/file")],
        [member("home/workspaces/hard", tarfile.LNKTYPE, outside / "file")],
        [member("home/workspaces/x", tarfile.SYMTYPE, outside / "file"), member("home/workspaces/x")],
    ):
        with pytest.raises(BackupError, match="does not belong"):
            unpack(rewritten(made, extra=extra), tmp_path_factory.mktemp("scratch"))
    assert [(path.read_text(), path.stat().st_nlink) for path in outside.iterdir()] == [("mine", 1)]


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("notes", lambda data: None, "part of it is missing"),
        ("agents_provider", lambda data: None, "part of it is missing"),
        ("mozi-backup", lambda data: data.replace(b'"format":1', b'"format":2'), "Upgrade Mozi"),
        ("mozi-backup", lambda data: data.replace(b"0001_initial", b"9999_later"), "Upgrade Mozi"),
        ("agents_provider", lambda data: data.replace(b'"office"', b"null"), "rows of agents_provider"),
    ],
)
def test_an_archive_that_cannot_be_used_changes_nothing(made, home, part, change, cause):
    assert_refused(rewritten(made, lambda name, data: change(data) if part in name else data), home, cause)


def test_another_key_in_the_environment_is_refused(made, home, monkeypatch):
    monkeypatch.setenv("MOZI_SECRET_KEY", "another")
    assert_refused(made, home, "not the key of this backup")


def test_a_server_with_another_home_is_noticed(made, home, site):
    assert_refused(made, home, "Mozi is running")


def test_secrets_stay_encrypted_and_a_wrong_key_spares_the_last_backup(made, settings):
    before = made.read_bytes()
    assert b"sk-very-secret" not in b"".join(contents(made).values())
    settings.SECRET_KEY = "another"
    with pytest.raises(CommandError, match="another key"):
        call_command("backup", str(made))
    assert [path.read_bytes() for path in made.parent.iterdir()] == [before]


def test_only_a_backup_is_replaced(made, home):
    create(made)
    made.write_text("my thesis")
    with pytest.raises(BackupError, match="not an earlier backup"):
        create(made)
    with pytest.raises(BackupError, match="outside"):
        create(home / "workspaces/1/mozi.tar.gz")


def test_writers_go_on_and_are_not_seen(made, monkeypatch):
    dump = rows.dump

    def write():
        ProviderFactory()
        connection.close()

    def dump_after_a_write(table):
        writer = threading.Thread(target=write)
        writer.start()
        writer.join()
        return dump(table)

    monkeypatch.setattr(rows, "dump", dump_after_a_write)
    create(made)
    closing = orjson.loads(contents(made)["end.json"])
    assert closing["rows"]["agents_provider"] == 1 < Provider.objects.count()
    assert closing["last_ids"]["agents_provider"] == Provider.objects.latest("pk").pk


def test_what_is_left_out_is_said(made, home, tmp_path_factory):
    (home / "logs").mkdir()
    (home / "server.lock").touch()
    os.mkfifo(home / "workspaces/1/pipe")
    (home / "attachments").symlink_to(tmp_path_factory.mktemp("disk"))
    with pytest.raises(CommandError, match="'attachments': it is a link"):
        call_command("backup", str(made))
    names = [name for name in contents(made) if name.startswith("home/")]
    assert names == ["home/workspaces", "home/workspaces/1", "home/workspaces/1/notes"]


def test_a_shell_that_swaps_a_folder_for_a_link_leaks_nothing(home, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("leaked")
    workspace = home / "workspaces/1"
    (workspace / "folder").mkdir(parents=True)
    (workspace / "link").symlink_to(tmp_path / "outside")
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("folder", "link"):
                (workspace / name).rename(workspace / "x")
                (workspace / "x").rename(workspace / name)

    shell = threading.Thread(target=swap)
    shell.start()
    try:
        with archive.writing(tmp_path / "raced") as writer:
            for _ in range(500):
                packing.Packer(writer, home).pack()
    finally:
        done.set()
        shell.join()
    assert b"leaked" not in contents(tmp_path / "raced").values()


def test_a_turn_that_was_under_way_is_stopped_and_not_done_again(site, li, model):
    with locked(li.chat().id) as conversation:
        turn = Turn.objects.create(conversation=conversation)
        append(conversation, "user", [text_part("Reboot the arm")], turn=turn, author=li.person)
        pause(apps)
    eventually(lambda: Turn.objects.get().state == "cancelled")
    assert not model.requests
