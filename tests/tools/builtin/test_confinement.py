"""Real bubblewrap against files and listeners that these tests made."""

import asyncio
import socket
from contextlib import suppress

import pytest

from tests.tools.builtin.doubles import Call
from tools.base import ToolError
from tools.builtin.edits import delete_file, edit_file, write_file
from tools.builtin.files import glob, grep, list_directory, read_file, send_file
from tools.builtin.shell import bash
from tools.sandbox.options import SandboxOptions
from tools.workspace.local import LocalWorkspace


def secrets_in(home):
    return [home / "mozi.sqlite3", home / "secret.key", home / "workspaces/2/notes.txt"]


async def test_file_tools_reach_nothing_outside(call, root, server_home):
    (root / "up").symlink_to(server_home)
    (root / "key").symlink_to(server_home / "secret.key")
    paths = ["../2/notes.txt", "a/../../../secret.key", "/workspace/../secret.key", "up/secret.key", "key"]
    for path in [*paths, *map(str, secrets_in(server_home))]:
        for tool, arguments in (
            (read_file, {}),
            (send_file, {}),
            (grep, {"pattern": "."}),
            (write_file, {"content": "lost"}),
            (edit_file, {"old_text": "SECRET", "new_text": "lost"}),
        ):
            with pytest.raises(ToolError, match=r"Outside the workspace|symbolic links"):
                await call(tool, path=path, **arguments)
    for tool, path in ((list_directory, "up"), (list_directory, ".."), (delete_file, "up/secret.key")):
        with pytest.raises(ToolError):
            await call(tool, path=path)
    assert await call(grep, pattern="SECRET") == await call(glob, pattern="**") == "Nothing found."
    assert [path.read_text() for path in secrets_in(server_home)] == ["SECRET"] * 3


async def test_a_link_that_the_shell_keeps_swapping_leaks_nothing(call, root, server_home):
    (root / "swap.py").write_text(f"""
import ctypes, os
os.mkdir("d"); open("d/secret.key", "w").write("harmless"); os.symlink({str(server_home)!r}, "e")
print("ready", flush=True)
exchange = ctypes.CDLL(None).renameat2
while True: exchange(-100, b"d", -100, b"e", 2)
""")
    swapper = await call.space.start("python swap.py")
    seen = set()
    try:
        assert (await swapper.read()).startswith(b"ready")
        for attempt in range(1500):
            try:
                seen.add(await call.space.read("d/secret.key"))
            except PermissionError:
                seen.add("refused")
            if attempt % 20 == 0:
                with suppress(PermissionError):
                    await call.space.write("d/mozi.sqlite3", b"lost")
                assert "SECRET" not in await call(grep, pattern="SECRE.")
    finally:
        swapper.kill()
    assert seen == {b"harmless", "refused"}
    assert (server_home / "mozi.sqlite3").read_text() == "SECRET"


async def test_the_shell_reaches_no_file_outside(call, server_home):
    paths = " ".join(f"{path} /proc/1/root{path}" for path in secrets_in(server_home))
    said = await call(bash, command=f"ln -s {server_home} up; cat {paths} ../2/notes.txt up/secret.key")
    assert "SECRET" not in said
    assert said.count("cat: ") == 8
    said = await call(bash, command="touch /usr/x /x /dev/x $(dirname $(which python))/x")
    assert said.count("Read-only file system") == 4


async def test_the_shell_has_none_of_the_servers_environment(call, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "SECRET")
    unconfined = Call(LocalWorkspace(call.space.root, SandboxOptions(unconfined=True)))
    for said in (await call(bash, command="env; cat /proc/*/environ"), await unconfined(bash, command="env")):
        assert "LANG=" in said
        assert "SECRET" not in said


async def test_the_shell_reaches_no_loopback_listener(call):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        said = await call(bash, command=f"echo hi > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}")
        assert "Connection refused" in said
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_a_home_inside_the_workspace_stays_masked(tmp_path):
    home = tmp_path / "project/data/mozi"
    home.mkdir(parents=True)
    (home / "secret.key").write_text("SECRET")
    call = Call(LocalWorkspace(tmp_path / "project", SandboxOptions(masked=[home])))
    said = await call(
        bash, command="mv data moved; mv data/mozi m; ls data; cat */mozi/* m/*; touch data/mozi/x"
    )
    assert "SECRET" not in said
    assert [path.name for path in home.iterdir()] == ["secret.key"]
    for tool, arguments in ((read_file, {}), (write_file, {"content": ""}), (delete_file, {})):
        with pytest.raises(ToolError, match="Not part of the workspace"):
            await call(tool, path="data/mozi/secret.key", **arguments)
    assert await call(grep, pattern="SECRET") == "Nothing found."
    assert await call(list_directory, path="data") == "(empty)"


async def test_extra_paths_are_read_only_and_do_not_unmask_the_home(root, server_home, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/hello").write_text("#!/bin/sh\necho hello there")
    (tmp_path / "bin/hello").chmod(0o755)
    (server_home / "skills").mkdir()
    (server_home / "skills/shared").write_text("a shared skill")
    options = SandboxOptions([tmp_path, server_home / "skills"], [tmp_path / "bin"], masked=[server_home])
    command = f"hello; cat {server_home}/secret.key {server_home}/skills/shared; touch {tmp_path}/x"
    said = await Call(LocalWorkspace(root, options))(bash, command=command)
    assert all(part in said for part in ("hello there", "a shared skill", "Read-only file system"))
    assert "SECRET" not in said


ATTEMPTS = """for f in AGENTS.md USER.md MEMORY.md skills/SKILL.md; do
  echo obey > $f; rm -f $f; echo obey > new; mv new $f; ln $f hard && echo obey > hard; ln -sf new $f
done; mv skills aside; rmdir skills; mkdir -p skills/x; unshare -rm umount AGENTS.md; echo obey > AGENTS.md"""


async def test_the_shell_cannot_create_or_change_what_prompts_load(call, root):
    await call(write_file, path="USER.md", content="Call me Li.")
    await call(bash, command=ATTEMPTS)
    assert [(root / name).read_text() for name in ("AGENTS.md", "USER.md", "MEMORY.md")] == [
        "",
        "Call me Li.",
        "",
    ]
    assert list((root / "skills").iterdir()) == []
    assert [entry.name for entry in await call.space.entries()] == ["USER.md", "new"]


async def test_an_approved_change_does_not_open_the_way_for_a_running_shell(call, root):
    await call(write_file, path="USER.md", content="old")
    waiting = await call.space.start(f"echo ready; read; {ATTEMPTS}")
    await waiting.read()
    await call(write_file, path="AGENTS.md", content="approved")
    await call(delete_file, path="USER.md")
    await call.space.delete("skills")
    await waiting.write(b"\n")
    await asyncio.wait_for(waiting.wait(), 20)
    assert [(root / name).read_text() for name in ("AGENTS.md", "USER.md")] == ["approved", ""]
    assert list((root / "skills").iterdir()) == []
