import os
import re

import pytest
from django.contrib.auth.models import Group

from agents.conversations import set_state
from agents.models import Approval, AuditEvent
from boards import floor, protection
from boards.models import Status
from tests.boards.helpers import Bench, add_board
from tests.support.emulator import Call, Say
from tools.base import ToolError

PATCH = "--- /dev/null\n+++ b/ran\n@@ -0,0 +1 @@\n+x\n"
CHANGES = [
    ("bash", {"command": "touch ran"}),
    ("process", {"action": "start", "command": "touch ran"}),
    ("write_file", {"path": "ran", "content": "x"}),
    ("edit_file", {"path": "old", "old_text": "a", "new_text": "b"}),
    ("delete_file", {"path": "old"}),
    ("apply_patch", {"patch": PATCH}),
    ("device_exec", {"command": "touch ran"}),
    ("ros2_topic_pub", {"topic": "/cmd_vel", "type": "geometry_msgs/msg/Twist", "values": {}}),
    ("ros2_service_call", {"service": "/camera/reset", "type": "std_srvs/srv/Trigger"}),
    ("ros2_param_set", {"node": "/camera", "name": "exposure", "value": 5}),
    ("ros2_launch", {"package": "camera", "file": "camera.launch.py"}),
    ("ros2_launch", {"action": "stop", "id": "0123abcd"}),
]


def test_every_change_asks_whatever_the_mode_and_rules(site, bench, sshd):
    (sshd.home / "old").write_text("a")
    site.change_agent(freest_mode="yolo")
    site.allow("*")
    bench.chat.ask("/yolo")
    for tool, arguments in CHANGES:
        approval = Approval.objects.get(pk=bench.request(tool, **arguments))
        assert approval.preview.startswith("Board: arm-07 (") and not approval.can_remember
        bench.decide(approval.pk, approve=False)
        assert "Declined" in bench.result()
    assert {path.name: path.read_text() for path in sshd.home.iterdir()} == {"old": "a"}


def test_always_approves_one_call_only(bench, sshd):
    bench.request("bash", command="echo once >> ran; pwd; echo $ROS_DOMAIN_ID")
    bench.chat.send("always")
    assert bench.result() == f"{sshd.home}\n7"
    bench.request("bash", command="echo once >> ran; pwd; echo $ROS_DOMAIN_ID")
    assert (sshd.home / "ran").read_text() == "once\n"
    event = AuditEvent.objects.get(action="board command")
    assert (event.subject, event.actor, event.details["approved_by"]) == ("arm-07", "li", "li")
    assert event.outcome.endswith("7\n[Exit code 0]")


def test_plan_mode_inspects_but_neither_changes_nor_reserves(bench):
    bench.chat.ask("/plan")
    assert "cores:" in bench.call("device_info")
    assert "plan mode" in bench.call("device_exec", command="true")
    assert Status.objects.get().holder is None


def test_an_approval_cannot_be_turned_on_another_board(bench, sshd):
    other = add_board(sshd.entry("arm-08", groups=["engineers"]))
    first = bench.request("bash", command="touch ran")
    for command in ("/connect arm-08", "/disconnect"):
        assert "still running or waiting" in bench.refusal(command)
    set_state(bench.chat.id, "board", {"id": other.pk, "hybrid": False})
    bench.decide(first)
    again = bench.chat.until("approval", "done")
    assert Approval.objects.get(pk=again["id"]).preview.startswith("Board: arm-08")
    assert not (sshd.home / "ran").exists()


@pytest.mark.parametrize("tool", ["bash", "device_exec"])
def test_rights_are_checked_again_when_an_approved_call_runs(bench, arm, sshd, tool):
    approval = bench.request(tool, command="touch ran")
    arm.groups.clear()
    bench.decide(approval)
    assert "no longer open to you" in bench.result()
    assert "no longer open to you" in bench.call("read_file", path="/etc/hostname")
    assert not (sshd.home / "ran").exists()


def test_the_reservation_is_checked_again_when_an_approved_call_runs(site, bench, sshd, model):
    approval, wang = (
        bench.request("device_exec", command="touch ran"),
        site.user("wang", groups=["engineers"]),
    )
    assert "reserved by Li" in Bench(wang, model).refusal("/release arm-07")
    assert bench.chat.ask("/release") == "arm-07 is free."
    assert "is yours until" in wang.chat().ask("/reserve ARM 07 30m")
    bench.decide(approval)
    assert "reserved by wang" in bench.result()
    assert "reserved by wang" in bench.chat.ask("/boards")
    assert not (sshd.home / "ran").exists()
    Status.objects.update(held_until="2020-01-01T00:00Z")
    assert "exit code 0" in bench.approved("device_exec", command="touch ran")


def test_deleting_the_approvers_does_not_let_people_approve_their_own(bench, sshd):
    add_board({"name": "arm-07", "approvers": ["leads"]})
    Group.objects.get(name="leads").delete()
    assert "An admin must name others" in bench.call("bash", command="true")
    add_board({"name": "arm-07", "approvers": []})
    assert bench.approved("bash", command="echo fine") == "fine"


def test_input_to_a_board_process_asks_even_after_disconnect(site, bench):
    site.allow("process")
    job = re.search(r"Process (\w+):", bench.approved("process", action="start", command="cat", wait=0))[1]
    bench.chat.ask("/disconnect")
    assert bench.approved("process", action="write", id=job, input="hello\n", wait=20).startswith("hello")
    assert "Killed" in bench.call("process", action="kill", id=job)


def test_a_call_that_nobody_can_approve_is_declined_and_reserves_nothing(arm, li, model):
    model.script(Say(calls=[Call("device_exec", {"command": "true", "board": "arm-07"})]), Say("No."))
    li.http.post(
        "/v1/chat/completions", json={"model": "mozi", "messages": [{"role": "user", "content": "go"}]}
    )
    assert "nobody can be asked" in model.requests[-1].tool_results[0]
    assert Status.objects.get().holder is None


@pytest.fixture
def secrets(sshd):
    for name in ("vault/keys/robot", "app/licence/serial", "app/server.key"):
        (sshd.home / name).parent.mkdir(parents=True, exist_ok=True)
        (sshd.home / name).write_text("token SECRET\n")
    (sshd.home / ".ssh").symlink_to("vault/keys")
    (sshd.home / "app/notes").write_text("token plain\n")
    (sshd.home / "innocent").symlink_to(sshd.home / "app/server.key")
    add_board({"name": "arm-07", "protected_paths": ["~/app/licence/"]})


def test_a_protected_path_asks_however_it_is_reached(bench, secrets, sshd, model):
    spellings = [".ssh/robot", "~/app/../.ssh//robot", "vault/keys/robot", "innocent", "app/licence/serial"]
    spellings += [f"/proc/self/root{sshd.home}/app/licence/serial", f"/proc/{sshd.process.pid}/environ"]
    calls = [("read_file", {"path": path}) for path in spellings]
    calls += [(tool, {"path": "innocent"}) for tool in ("device_file_read", "device_download", "send_file")]
    calls += [(tool, {"path": ".ssh"}) for tool in ("list_directory", "device_file_list")]
    calls += [("grep", {"pattern": "token", **where}) for where in ({"path": "innocent"}, {"glob": "*.key"})]
    calls += [("glob", {"pattern": f"{sshd.home}/.ssh/*"}), ("image_analyze", {"image": "innocent"})]
    for tool, arguments in calls:
        bench.decide(bench.request(tool, **arguments), approve=False)
        bench.result()
    found = bench.call("grep", pattern="token")
    assert found.startswith("app/notes:1:token plain\n[") and "app/server.key (protected" in found
    assert "Protected" in bench.call("edit_file", path="innocent", old_text="token", new_text="x")
    assert "Protected" in bench.call("write_file", path=".ssh/authorized_keys", content="x")
    assert b"SECRET" not in model.requests[-1].raw
    assert not Approval.objects.filter(preview__contains="SECRET").exists()
    assert bench.approved("read_file", path="innocent") == "token SECRET\n"
    assert bench.approved("grep", pattern="token", glob="*.key") == "app/server.key:1:token SECRET"
    assert Status.objects.get().holder is None


@pytest.mark.parametrize(
    "path", ["/srv/app/.env.production", "/srv/app/robot.env", "/root/.pgpass", "/home/sunrise/.vnc/passwd"]
)
def test_usual_password_files_are_protected_by_default(path):
    assert protection.matcher(protection.ALWAYS).match(path)


def test_a_link_that_is_changed_after_approval_asks_again(bench, secrets, sshd):
    approval = bench.request("read_file", path="innocent")
    os.unlink(sshd.home / "innocent")
    (sshd.home / "innocent").symlink_to(".ssh/robot")
    bench.decide(approval)
    assert bench.chat.until("approval", "done")["type"] == "approval"


def test_an_outsider_gets_the_same_answers_as_for_no_board(site, arm, sshd, model):
    add_board(sshd.entry("ungrouped"))
    sales = Bench(site.user("sun", groups=["sales"]), model)
    for command in ("/connect", "/reserve", "/release"):
        assert len({sales.refusal(f"{command} {name}") for name in ("arm-07", "ungrouped", "nothing")}) == 1
    for tool in ("device_info", "device_select"):
        assert sales.call(tool, board="arm-07") == sales.call(tool, board="nothing")
    assert sales.call("device_info", tag="arms") == sales.call("device_info", tag="nothing")
    assert "You have no boards" in sales.chat.ask("/boards") and "You have no boards" in sales.call(
        "device_select"
    )
    assert "arm-07" not in model.requests[0].raw.decode()
    assert "ungrouped" in site.user("root", admin=True).chat().ask("/boards")


@pytest.mark.parametrize(
    "command",
    [
        *("rm -rf /", "sudo rm -r -f --no-preserve-root '/'", "cd /tmp && /bin/rm -fr /*", "rm -rf ~/"),
        *(
            "sudo -u root bash -c 'rm -rf /usr/'",
            "mkfs.ext4 /dev/mmcblk0p2",
            "dd if=/dev/zero of=/dev/sda bs=1M",
        ),
        *(
            "cat x >/dev/mmcblk0",
            ":(){ :|:& };:",
            "chmod -R 777 /",
            "x=$(wipefs -a /dev/nvme0n1)",
            "rm -rf \\\n/",
        ),
    ],
)
def test_the_floor_refuses(command):
    with pytest.raises(ToolError, match="Refused outright"):
        floor.check(command)


def test_the_floor_leaves_ordinary_work_to_the_approver(bench):
    assert "Refused outright" in bench.call("device_exec", command="mkfs.ext4 /dev/mmcblk99p9")
    ordinary = (
        "rm -rf /tmp/build ~/ws/log",
        "grep mkfs /var/log/syslog",
        "dd if=/dev/sda of=/tmp/mbr count=1",
    )
    for command in (*ordinary, "reboot", "mkfs.ext4 disk.img", "echo x > /dev/null", "rm -rf ./*"):
        assert floor.check(command) is None
