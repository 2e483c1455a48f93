"""Connections, and what becomes of a command when they fail."""

import asyncio
import socket
import threading
from dataclasses import replace

import paramiko
import psutil
import pytest

from agents.models import AuditEvent
from boards.models import Board
from boards.ssh import files, login, pool, process
from boards.ssh.pool import link_to
from boards.ssh.target import LinkDropped, LinkError
from tests.boards.helpers import add_board
from tests.support.sshd import Cable, Sshd, key_pair
from tests.support.waiting import eventually
from tests.tools.builtin.test_shell import Sleepers


@pytest.fixture
def target(sshd):
    return Board(**sshd.entry("arm-07")).target


async def say(target, command="echo hello"):
    return (await process.run(link_to(target), command, 30)).text


@pytest.mark.parametrize(
    ("kind", "options", "passphrase"),
    [
        ("rsa", ["-b", "2048", "-m", "PKCS8"], ""),
        ("ecdsa", ["-m", "PEM"], ""),
        ("ed25519", ["-N", "open up"], "open up"),
    ],
)
async def test_keys_work_as_people_paste_them(sshd, target, tmp_path, kind, options, passphrase):
    private, public = key_pair(tmp_path / "key", kind, *options)
    sshd.authorized_keys.write_text(public)
    for line_end in ("\r\n", "\\n"):
        assert (
            await say(replace(target, private_key=private.replace("\n", line_end), password=passphrase))
            == "hello"
        )


async def test_any_of_the_hosts_keys_can_be_the_pinned_one(sshd, target):
    assert await say(replace(target, host_key=sshd.other_host_key)) == "hello"


async def test_failures_name_their_cause(sshd, target, tmp_path, impatient):
    private, public = key_pair(tmp_path / "stranger")
    with socket.create_server(("127.0.0.1", 0)) as hung:
        causes = {
            "refused the key": replace(target, private_key=private),
            "no key or password": replace(target, private_key=""),
            "has changed to SHA256:": replace(target, host_key=public),
            "not pinned yet": replace(target, host_key=""),
            "timed out": replace(target, port=hung.getsockname()[1]),
        }
        for cause, broken in causes.items():
            with pytest.raises(LinkError, match=cause):
                await say(broken)
    assert "Accepted" not in sshd.log.read_text()


async def test_a_password_goes_only_to_the_pinned_host(sshd, target):
    """sshd takes only the system's passwords, so paramiko's server plays the board."""
    heard, key = [], paramiko.Ed25519Key.from_private_key_file(sshd.folder / "host")

    class Server(paramiko.ServerInterface):
        def check_auth_password(self, username, password):
            heard.append(password)
            return paramiko.AUTH_SUCCESSFUL if password == "sunrise" else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, chanid):
            return paramiko.OPEN_SUCCEEDED

    def serve():
        for _ in range(3):
            transport = paramiko.Transport(listener.accept()[0])
            transport.add_server_key(key)
            transport.start_server(threading.Event(), Server())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        target = replace(target, port=listener.getsockname()[1], private_key="", password="sunrise")
        with pytest.raises(LinkError, match="has changed"):
            link_to(replace(target, host_key=sshd.other_host_key)).session()
        assert heard == []
        with pytest.raises(LinkError, match="refused the key or password"):
            link_to(replace(target, password="wrong")).session()
        link_to(target).session()
    assert heard == ["wrong", "sunrise"]


async def test_a_jump_host_is_pinned_too(sshd, target, tmp_path):
    with Sshd(tmp_path / "jump") as gateway:
        jump = Board(**gateway.entry("gateway")).target
        with pytest.raises(LinkError, match="host key of gateway has changed"):
            await say(replace(target, jump=replace(jump, host_key=sshd.host_key)))
        assert "Accepted" not in gateway.log.read_text()
        assert await say(replace(target, jump=jump), "echo $HOME") == str(sshd.home)
        assert "Accepted" in gateway.log.read_text()


async def test_a_fleet_behind_one_jump_host_stays_under_its_limit_on_logins(sshd, target, tmp_path):
    with Sshd(tmp_path / "jump", logins=10) as gateway:  # where sshd by default starts to drop them
        jump = Board(**gateway.entry("gateway")).target
        fleet = [
            replace(target, name=f"b{n}", jump=replace(jump, name=f"b{n} (jump host)")) for n in range(24)
        ]
        assert await asyncio.gather(*(say(board, "echo up") for board in fleet)) == ["up"] * len(fleet)


def test_a_connection_closes_when_its_jump_host_can_no_longer_be_written_to(sshd, target, tmp_path):
    with Sshd(tmp_path / "jump") as gateway:
        connection = login.log_in(replace(target, jump=Board(**gateway.entry("gateway")).target), 30)
        connection.jump.packetizer._Packetizer__socket = unwritable = socket.socket()
        unwritable.close()
        connection.close()
        assert not connection.is_active()
        assert not connection.jump.is_active()


async def test_connections_are_reused_added_and_closed_when_idle(sshd, target, monkeypatch):
    for _ in range(15):
        await say(target)
    assert sshd.log.read_text().count("Accepted") == 1
    pool._links.pop(target).close()
    monkeypatch.setattr(pool, "IDLE_SECONDS", 1)
    meet = "touch $$; until [ $(ls | wc -l) = 25 ]; do sleep 0.1; done; echo met"
    assert await asyncio.gather(*(say(target, f"cd; {meet}") for _ in range(25))) == ["met"] * 25
    eventually(lambda: not psutil.Process(sshd.process.pid).children())
    assert await say(target) == "hello"


@pytest.mark.parametrize("silently", [False, True])
async def test_a_dropped_link_is_an_unknown_outcome_and_the_board_cleans_up(
    sshd, target, impatient, silently
):
    sleepers = Sleepers()
    with Cable(sshd.port) as cable:
        link = link_to(target := replace(target, port=cable.port))
        command = await process.RemoteProcess.start(link, sleepers.command, 2 if silently else 600)
        await sleepers.become(3, 20)
        cable.silent = silently
        if not silently:
            cable.cut()
        with pytest.raises(LinkDropped, match="Outcome unknown"):
            await command.wait()
        await sleepers.become(0, 20)
        cable.cut()
        cable.silent = False
        assert await say(target) == "hello"


@pytest.mark.filterwarnings("ignore:Exception in thread .*_prefetch_thread")
async def test_a_link_that_drops_in_a_transfer_gives_no_half_file(sshd, target):
    (sshd.home / "big").write_bytes(old := b"x" * 8_000_000)
    with Cable(sshd.port) as cable:
        link = link_to(replace(target, port=cable.port))
        for work in (
            lambda sftp, path: files.read(sftp, path, 10**8),
            lambda sftp, path: files.write(sftp, path, old * 2),
        ):
            with pytest.raises(LinkDropped), link.sftp() as sftp:
                cable.bytes_left = 2_000_000
                work(sftp, f"{sshd.home}/big")
    assert (sshd.home / "big").read_bytes() == old


async def test_a_service_that_a_command_starts_stays_up(target):
    sleepers = Sleepers()
    result = await process.run(
        link_to(target), f"printf 'a\\1b'; sleep {sleepers.seconds} & echo \" $!\"; exit 3", 30
    )
    said, pid = result.text.split()
    await asyncio.sleep(1)
    assert (said, result.code, sleepers.count()) == ("a\1b", 3, 1)
    psutil.Process(int(pid)).kill()


@pytest.mark.parametrize("tool", ["bash", "device_exec"])
def test_a_dropped_command_is_reported_and_not_repeated(bench, sshd, tool):
    with Cable(sshd.port) as cable:
        add_board({"name": "arm-07", "port": cable.port})
        bench.decide(bench.request(tool, command="echo once >> ran; sleep 60"))
        eventually((sshd.home / "ran").exists)
        cable.cut()
        assert "Outcome unknown" in bench.result()
    assert (sshd.home / "ran").read_text() == "once\n"
    assert "Outcome unknown" in AuditEvent.objects.get(action="board command").outcome


@pytest.mark.parametrize("tool", ["bash", "device_exec"])
def test_stop_and_time_outs_leave_no_process(bench, tool):
    sleepers = Sleepers()
    assert "timed out after 1 s" in bench.approved(tool, command=sleepers.command, timeout=1).lower()
    eventually(lambda: sleepers.count() == 0)
    bench.decide(bench.request(tool, command=sleepers.command))
    eventually(lambda: sleepers.count() == 3)
    bench.chat.send("停止")
    eventually(lambda: sleepers.count() == 0)
    eventually(
        lambda: AuditEvent.objects.filter(action="board command", outcome__contains="Stopped").count() == 2
    )
