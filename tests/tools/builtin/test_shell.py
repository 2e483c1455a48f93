import asyncio
import os
import re
import secrets
import subprocess
import sys

import psutil
import pytest

from tests.tools.builtin.doubles import Call
from tools.base import Risk, ToolError
from tools.builtin import commands
from tools.builtin.shell import bash, process
from tools.sandbox import bubblewrap, limits
from tools.sandbox.options import SandboxOptions
from tools.workspace.local import LocalWorkspace


class Sleepers:
    """A command that leaves three processes, which can be told from all others on the machine."""

    def __init__(self):
        self.seconds = f"60.{secrets.randbelow(10**9)}"
        sleep = f"sleep {self.seconds}"
        self.command = f"trap '' TERM HUP; setsid {sleep} & (nohup {sleep} &) ; {sleep}; true"

    def count(self):
        return sum(p.info["cmdline"] == ["sleep", self.seconds] for p in psutil.process_iter(["cmdline"]))

    async def become(self, count, seconds):
        async with asyncio.timeout(seconds):
            while self.count() != count:
                await asyncio.sleep(0.02)


async def test_output_and_failure_are_reported(call, root):
    assert await call(bash, command="echo 你好 > f; cat f; pwd; cat") == "你好\n/workspace"
    failed = await call.output(bash, command="echo oops >&2; exit 3")
    assert (failed.text, failed.is_error) == ("oops\n[Exit code 3]", True)
    assert (root / "f").read_text() == "你好\n"


async def test_a_command_cannot_lock_the_next_out(call):
    await call(bash, command="chmod 000 .")
    assert await call(bash, command="stat -c %a .") == "700"


async def test_stop_ends_the_whole_process_tree(call):
    sleepers = Sleepers()
    running = asyncio.create_task(call(bash, command=sleepers.command))
    await sleepers.become(3, 20)
    running.cancel()
    await sleepers.become(0, 2)


async def test_a_sandbox_that_outlived_its_server_is_ended_and_a_watched_one_is_not(call, server_home, root):
    orphaned, watched = Sleepers(), Sleepers()
    running = asyncio.create_task(call(bash, command=watched.command))
    unwatched = ["bwrap", "--unshare-all", "--dev-bind", "/", "/", "--chdir", root, "sleep", orphaned.seconds]
    with subprocess.Popen(unwatched) as outer:
        await orphaned.become(1, 20)
        outer.kill()
    await watched.become(3, 20)
    assert orphaned.count() == 1
    bubblewrap.end_orphans(server_home)
    await orphaned.become(0, 20)
    assert watched.count() == 3
    running.cancel()
    await watched.become(0, 20)


async def test_a_stop_during_start_up_leaves_nothing(call):
    sleepers = Sleepers()
    for delay in range(12):
        started = await call.space.start(sleepers.command)
        await asyncio.sleep(delay / 1000)
        started.kill()
        await asyncio.wait_for(started.wait(), 10)
    await sleepers.become(0, 2)


async def test_commands_die_with_the_server(root):
    sleepers = Sleepers()
    script = (
        "import asyncio, django, pathlib, sys; django.setup(); from tools.workspace.local import LocalWorkspace\n"
        "workspace = LocalWorkspace(pathlib.Path(sys.argv[1]))\n"
        "async def main(): await (await workspace.start(sys.argv[2])).wait()\n"
        "asyncio.run(main())"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, root, sleepers.command], env=os.environ | {"TMPDIR": str(root)}
    ) as server:
        try:
            await sleepers.become(3, 20)
        finally:
            server.kill()
    await sleepers.become(0, 2)


async def test_a_time_out_keeps_the_output_so_far(call):
    assert await call(bash, command="echo begun; sleep 30", timeout=1) == "begun\n[Timed out after 1 s]"


async def test_what_a_command_leaves_behind_ends_with_it(call):
    sleepers = Sleepers()
    assert await call(bash, command=f"setsid sleep {sleepers.seconds} & sleep 0.1; echo done") == "done"
    await sleepers.become(0, 2)


async def test_endless_output_is_bounded(call, monkeypatch):
    monkeypatch.setattr(commands, "MAX_OUTPUT_BYTES", 8 * 2**20)
    said = await call(bash, command="echo first; yes")
    assert len(said) < 2 * commands.KEPT_BYTES + 200
    assert said.startswith("first\n") and "bytes left out" in said and said.endswith("8 MB of output]")


@pytest.mark.parametrize(
    ("limit", "value", "command", "cause"),
    [
        ("PROCESSES", 10, "for i in {1..20}; do sleep 30 & done; wait", "more than 10 processes"),
        (
            "MEMORY_BYTES",
            100 * 2**20,
            "for i in 1 2 3; do python -c 'import time; x = b\"x\" * 2**26; time.sleep(30)' & done; wait",
            "more than 100 MB of memory",
        ),
        ("FILE_BYTES", 2**20, "head -c 2M /dev/zero > big; true", "File size limit exceeded"),
    ],
    ids=["processes", "memory", "file size"],
)
async def test_limits(call, monkeypatch, limit, value, command, cause):
    monkeypatch.setattr(limits, limit, value)
    assert cause in await call(bash, command=command)


async def test_a_chart_with_chinese_labels_and_a_spreadsheet(call, root):
    (root / "t.csv").write_bytes("时间,电机温度\n1,60\n2,61\n".encode("gbk"))
    (root / "plot.py").write_text("""
import warnings, pandas, matplotlib.pyplot as plt, matplotlib.font_manager as fonts
warnings.filterwarnings("error", "Glyph")
# Only the extra's own font: the machine may have no other.
fonts.fontManager.ttflist = [f for f in fonts.fontManager.ttflist if not f.fname.startswith("/usr/share")]
table = pandas.read_csv("t.csv", encoding="gbk")
table.plot(x="时间", title="电机温度")
plt.savefig("chart.png")
table.to_excel("t.xlsx")
""")
    result = await call.output(bash, command="python plot.py")
    assert not result.is_error, result.text
    assert (root / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert (root / "t.xlsx").exists()


async def test_without_a_sandbox_the_shell_is_off_and_says_why(call, root, monkeypatch):
    monkeypatch.setenv("PATH", str(root))
    monkeypatch.setattr(bubblewrap, "_next_check", 0)
    monkeypatch.setattr(bubblewrap, "_problem", "")
    assert "apt install bubblewrap" in bubblewrap.sandbox_problem()
    for attempt in (call.assess, call):
        with pytest.raises(ToolError, match="The shell is off"):
            await attempt(bash, command="touch ran")
    unconfined = Call(LocalWorkspace(root, SandboxOptions(unconfined=True)))
    assert (await unconfined.assess(bash, command="ls")).risk == Risk.HIGH
    assert await unconfined(bash, command="pwd; ls") == str(root)


async def start(call, command):
    return re.search(r"Process (\w+):", await call(process, action="start", command=command, wait=0))[1]


async def test_a_background_process_is_fed_read_listed_and_killed(call):
    id = await start(call, "while read word; do echo got $word; done")
    said = await call(process, action="write", id=id, input="one\n", wait=20)
    assert said == f"got one\n[Process {id}: Running]"
    assert f"{id}: Running: while read" in await call(process, action="list")
    for stranger in (Call(call.space, space_id=2), Call(call.space, person_id=2)):
        with pytest.raises(ToolError, match="no process"):
            await stranger(process, action="read", id=id)
    assert await call(process, action="kill", id=id) == f"[Process {id}: Killed]"
    with pytest.raises(ToolError, match="no more input"):
        await call(process, action="write", id=id, input="two\n")


async def test_background_processes_are_limited_and_stop_with_their_conversation(call):
    sleepers = Sleepers()
    for _ in range(commands.MAX_PER_SPACE):
        await start(call, sleepers.command)
    with pytest.raises(ToolError, match="Too many"):
        await start(call, "true")
    await sleepers.become(3 * commands.MAX_PER_SPACE, 20)
    commands.stop_background(call.conversation_id)
    await sleepers.become(0, 2)


async def test_only_looking_at_processes_is_low_risk(call):
    risks = {
        action: (await call.assess(process, action=action, command="ls")).risk
        for action in ("start", "write", "read", "list")
    }
    assert risks == {"start": Risk.MEDIUM, "write": Risk.MEDIUM, "read": Risk.LOW, "list": Risk.LOW}
