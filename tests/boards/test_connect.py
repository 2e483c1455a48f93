import re
import subprocess
import sys

import pytest
from django.contrib.auth.models import Group, Permission

from agents.conversations import set_state
from agents.models import AuditEvent, Message
from boards.models import Board
from tests.boards.helpers import Bench, add_board
from tests.support.sshd import key_pair
from tests.support.waiting import free_port


def test_connect_moves_the_tools_and_disconnect_restores_them(site, arm, li, model, sshd):
    site.allow("write_file")
    (sshd.home / "where").write_text("board")
    bench = Bench(li, model)
    bench.call("write_file", path="where", content="local")
    before = model.requests[-1]
    assert not [name for name in before.tool_names if name.startswith(("device_", "ros2_"))]

    bench.chat.ask("/connect ARM-07")
    assert bench.call("read_file", path="where") == "board"
    assert {"device_info", "ros2_launch"} <= set(model.requests[-1].tool_names)
    assert model.requests[-1].raw.count(b"Board in use: arm-07") == 1
    assert "in use here" in bench.chat.ask("/boards")

    bench.chat.ask("/connect arm-07 —hybrid")
    assert bench.call("read_file", path="where") == "local"
    assert bench.call("device_file_read", path="where") == "board"
    assert "where (5 bytes" in bench.call("device_file_list")

    bench.call("find_tools", query="ros2 topic")
    bench.chat.ask("/disconnect")
    assert bench.call("read_file", path="where") == "local"
    assert (model.requests[-1].tool_names, model.requests[-1].system) == (before.tool_names, before.system)
    assert b"Board in use: none" in model.requests[-1].raw
    assert "No board is in use" in bench.call("device_info")
    assert not any(sshd.private_key.splitlines()[1].encode() in request.raw for request in model.requests)


def test_the_agent_picks_the_board_that_the_user_names(arm, li, model):
    bench = Bench(li, model)
    assert (
        "device_select" in bench.call("find_tools", query="device_select")
        and "device_select" in model.requests[0].system
    )
    assert "`arm-07` · tags: arms" in bench.call("device_select")
    bench.call("device_select", board="ａｒｍ07")
    assert "ros2_topic_hz" in model.requests[-1].tool_names
    assert "[arm-07: exit code 0]" in bench.call("device_info")


def test_connect_probes_and_no_verify_never_skips_the_host_key(arm, li, model, sshd, tmp_path):
    bench = Bench(li, model)
    add_board({"name": "arm-07", "port": free_port()})
    assert "Connection refused" in bench.refusal("/connect arm-07")
    assert "No board is in use" in bench.chat.ask("/disconnect")
    add_board({"name": "arm-07", "port": sshd.port, "host_key": key_pair(tmp_path / "old")[1]})
    assert "has changed" in bench.refusal("/connect arm-07")
    assert "not been probed" in bench.chat.ask("/connect arm-07 --no-verify")
    assert "has changed" in bench.call("list_directory")
    assert "Accepted" not in sshd.log.read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "root:hunter22@10.0.0.7",
        "root@10.0.0.7 hunter22",
        "root@10.0.0.7 --password hunter22",
        "a -p=hunter22",
    ],
)
def test_a_password_typed_after_connect_is_not_kept(li, model, arguments):
    assert "never goes in a chat" in Bench(li, model).refusal(f"/connect {arguments}")
    assert Message.objects.get(role="user").text == "/connect …"
    assert "hunter22" not in str([*Message.objects.values(), *AuditEvent.objects.values()])


def test_connecting_by_address(site, li, model, sshd):
    address, key = f"/connect {sshd.user}@127.0.0.1 --port {sshd.port}", f"--key {sshd.folder}/client"
    bench = Bench(li, model)
    assert "Only those who may add boards" in bench.refusal(address)
    Group.objects.get(name="engineers").permissions.add(Permission.objects.get(codename="add_board"))
    assert "/admin/boards/board/add/?name=127.0.0.1&host=" in bench.refusal(address)
    assert "server's own terminal" in bench.refusal(f"{address} {key}")

    set_state(bench.chat.id, "local_operator", {"host": "here", "folder": ""})
    assert "private key" in bench.refusal(f"{address} --key {sshd.folder}/config")
    confirmation = re.search(r"`(--host-key (\S+))`", bench.refusal(f"{address} {key} --no-verify"))
    assert confirmation[2] in subprocess.check_output(["ssh-keygen", "-lf", sshd.folder / "host"], text=True)
    assert not Board.objects.exists() and "Accepted" not in sshd.log.read_text()
    assert "Connected" in bench.chat.ask(f"{address} {key} {confirmation[1]}")
    assert bench.approved("bash", command="echo $HOME") == str(sshd.home)
    assert "Connected" in li.chat().ask(address)
    assert Board.objects.get().host_key == sshd.host_key


def test_an_installation_without_boards_pays_nothing(li, model):
    Bench(li, model).call("find_tools", query="device ros2 board")
    assert not re.search(rb"device_|ros2_|boards", model.requests[-1].raw)
    script = (
        "import django, sys; django.setup(); import mozi_site.urls\n"
        "print([m for m in ('paramiko', 'boards.toolset', 'boards.ssh.pool') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
