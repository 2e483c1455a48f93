import random
import re
import socket

import psutil
import yaml

from agents.models import Approval, AuditEvent, Conversation
from agents.models.conversation import workspace_folder
from boards import scripts
from boards.ssh import process
from boards.ssh.pool import link_to
from boards.toolset import common, launch
from tests.boards.helpers import add_board, ros2_calls
from tests.support.waiting import eventually, free_port
from tools import runtime


def running(text):
    return [p for p in psutil.process_iter(["cmdline"]) if text in " ".join(p.info["cmdline"] or ())]


def test_the_fixed_checks_ask_nothing_and_are_recorded(bench, sshd):
    expected = {
        "device_info": f"host name: {socket.gethostname()}",
        "device_resources": "% of",
        "device_temperature": ":",
        "device_network": "lo",
        "device_cameras": "USB devices:",
        "device_robotics_status": "ROS_DOMAIN_ID: 7\nmiddleware: default\nfailed services:\nnodes: /camera /imu_driver",
        "device_processes": "PID USER",
        "ros2_topic_list": "/imu [sensor_msgs/msg/Imu]",
        "ros2_node_list": "/imu_driver",
        "ros2_service_list": "/camera/reset [std_srvs/srv/Trigger]",
        "ros2_pkg_list": "rclpy",
    }
    for tool, text in expected.items():
        said = bench.call(tool)
        assert text in said and said.endswith("[arm-07: exit code 0]"), said
    events = AuditEvent.objects.filter(
        action="board check", subject="arm-07", outcome__endswith="[Exit code 0]"
    )
    assert events.count() == len(expected)
    assert {call["domain"] for call in ros2_calls(sshd)} == {"7"}
    assert "sshd" in bench.call("device_processes", match=f"{sshd.folder}/config")
    assert len(bench.call("device_processes", match="-v; touch ran").splitlines()) == 2


def test_temperatures_and_bpu_load(arm, tmp_path):
    readings = {"class/thermal/thermal_zone0/temp": 61300, "class/thermal/thermal_zone0/type": "thermal-cpu"}
    for name, value in (readings | {"devices/system/bpu/bpu0/ratio": 37}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    script = scripts.TEMPERATURE.replace("/sys/", f"{tmp_path}/")
    result = runtime.wait_for(process.run(link_to(arm.target), script, 20))
    assert scripts.facts(result.text) == {"thermal-cpu (zone 0)": "61.3 °C", "bpu0 load": "37%"}


def test_logs_pass_names_as_values(bench, sshd):
    (sshd.home / "journalctl").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (sshd.home / "journalctl").chmod(0o755)
    (sshd.home / ".bashrc").write_text(f"PATH={sshd.home}:$PATH; echo chatter from the login shell")
    said = bench.call("device_logs", unit="camera.service", minutes=5, errors_only=True, lines=3)
    assert said == "--since=-5min\n--priority=warning\n--unit=camera.service\n[arm-07: exit code 0]"
    assert bench.call("device_logs", unit="kernel", match="--DMESG").startswith("--dmesg\n[")


def test_logs_say_when_the_user_may_not_read_the_journal(bench, sshd):
    hint = "Hint: You are currently not seeing messages from other users and the system."
    (sshd.home / "journalctl").write_text(
        f'#!/bin/sh\ncase "$*" in *--quiet*) ;; *) echo "{hint}" >&2;; esac\n'
    )
    (sshd.home / "journalctl").chmod(0o755)
    (sshd.home / ".bashrc").write_text(f"PATH={sshd.home}:$PATH")
    assert hint in bench.call("device_logs", match="camera")


def test_topics_nodes_and_parameters(bench):
    assert "Publisher count: 1" in bench.call("ros2_topic_info", topic="camera/image")
    assert bench.call("ros2_topic_info", topic="/none") == "Unknown topic '/none'\n[arm-07: exit code 1]"
    echoed = bench.call("ros2_topic_echo", topic="/imu", count=2, field="header.frame_id", seconds=30)
    assert echoed == "imu_link\n---\nimu_link\n[arm-07: 2 of 2 messages]"
    assert bench.call("ros2_topic_hz", topic="/imu", seconds=2).startswith("average rate: 30.012\n\tmin")
    assert "Publishers:" in bench.call("ros2_node_info", node="/camera")
    assert "Integer value is: 5" in bench.call("ros2_param_get", node="/camera", name="exposure")
    assert "exposure" in bench.call("ros2_param_get", node="/camera")
    assert "successful" in bench.approved("ros2_param_set", node="/camera", name="exposure", value=-3)
    assert "was not set" in bench.approved("ros2_param_set", node="/camera", name="exposure", value="dark")


def test_what_never_ends_is_ended_and_explained(bench, sshd):
    for tool in ("ros2_topic_echo", "ros2_topic_hz"):
        assert "No message came on /camera/image in 1 s" in bench.call(tool, topic="/camera/image", seconds=1)
    trigger = {"type": "std_srvs/srv/Trigger", "seconds": 2}
    assert "no request was sent" in bench.approved("ros2_service_call", service="/absent", **trigger)
    assert "Outcome unknown" in bench.approved("ros2_service_call", service="/arm/home", **trigger)
    assert "no subscriber" in bench.approved("ros2_topic_pub", topic="/unheard", values={}, **trigger)
    eventually(lambda: not running(f"{sshd.folder}/ros/bin/ros2"))


def test_values_arrive_as_one_argument(bench, sshd):
    values = {"linear": {"x": 1e-05}, "note": "'; touch ran; $(touch ran) 前进"}
    said = bench.approved(
        "ros2_topic_pub", topic="/cmd_vel", type="geometry_msgs/msg/Twist", values=values, times=2
    )
    assert "publishing #2" in said and not (sshd.home / "ran").exists()
    assert yaml.safe_load(ros2_calls(sshd)[0]["words"][-1]) == values
    assert "success=True" in bench.approved(
        "ros2_service_call", service="camera/reset", type="std_srvs/srv/Trigger"
    )


def test_names_cannot_become_options_or_commands(bench, sshd):
    attempts = [
        ("ros2_topic_echo", {"topic": topic})
        for topic in ("--filter=open('ran','w')", "/a; touch ran", "/a\n-x")
    ]
    attempts += [
        ("ros2_topic_echo", {"topic": "/imu", "field": "--filter"}),
        ("ros2_param_set", {"node": "/camera", "name": "exposure", "value": "--help"}),
        ("ros2_launch", {"package": "-a", "file": "x.py"}),
        ("ros2_launch", {"package": "camera", "file": "x.py", "arguments": {"--launch-prefix": "sh"}}),
        ("ros2_launch", {"action": "log", "id": "../../x"}),
        ("device_logs", {"unit": "--vacuum-time=1s"}),
    ]
    for tool, arguments in attempts:
        assert "not a valid" in bench.call(tool, **arguments)
    assert list(sshd.home.iterdir()) == []


def test_a_missing_ros2_is_named(bench):
    add_board({"name": "arm-07", "setup_script": "/nowhere/setup.bash"})
    assert "ros2 was not found on arm-07" in bench.call("ros2_topic_list")
    assert "ros2 was not found on arm-07" in bench.approved("ros2_launch", package="camera", file="c.py")
    assert "ros2: not installed" in bench.call("device_robotics_status")


def test_a_launch_outlives_its_connection_until_it_is_stopped(bench, arm, monkeypatch):
    monkeypatch.setattr(launch, "SETTLE_SECONDS", 1.5)
    said = bench.approved("ros2_launch", package="camera", file="camera.launch.py", arguments={"fps": 30})
    name = re.search(r"Launch (\w+): running", said)[1]
    link_to(arm.target).close()
    assert f"{name}: running: ros2 launch camera camera.launch.py fps:=30" in bench.call(
        "ros2_launch", action="list"
    )
    node = psutil.Process(int(re.search(r"pid \[(\d+)", bench.call("ros2_launch", action="log", id=name))[1]))
    stopped = bench.approved("ros2_launch", action="stop", id=name)
    assert "(SIGINT)" in stopped and f"Launch {name}: ended" in stopped
    eventually(lambda: not node.is_running() or node.status() == "zombie")
    assert "Package 'absent' not found" in bench.approved("ros2_launch", package="absent", file="x.py")


def test_files_go_both_ways_and_an_upload_is_bound_to_its_bytes(bench, sshd):
    data = random.Random(1).randbytes(3_000_000)
    (sshd.home / "model.bin").write_bytes(data)
    assert "downloads/arm-07/model.bin" in bench.call("device_download", path="model.bin")
    assert "later prompts" in bench.call("device_download", path="model.bin", to="AGENTS.md")
    copy = workspace_folder(Conversation.objects.get().space_id) / "downloads/arm-07/model.bin"
    bench.approved("device_upload", path="downloads/arm-07/model.bin", to="models/")
    assert copy.read_bytes() == (sshd.home / "models/model.bin").read_bytes() == data
    approval = bench.request("device_upload", path="downloads/arm-07/model.bin", to="next.bin")
    copy.write_bytes(b"swapped")
    bench.decide(approval)
    assert "7 bytes" in Approval.objects.get(pk=bench.chat.until("approval", "done")["id"]).preview


def test_the_kernels_files_read_whole(bench):
    assert "MemTotal" in bench.call("device_file_read", path="/proc/meminfo")
    assert (
        bench.call("grep", pattern="Linux", path="/proc/sys/kernel", glob="ostype")
        == "/proc/sys/kernel/ostype:1:Linux"
    )
    assert "special file" in bench.call("read_file", path="/dev/zero")


def test_a_check_over_a_tag_is_one_table(bench, sshd, monkeypatch):
    monkeypatch.setattr(common, "CHECK_SECONDS", 4)
    with socket.create_server(("127.0.0.1", 0)) as hung:
        for name, port in (("arm-08", hung.getsockname()[1]), ("arm-09", free_port())):
            add_board(sshd.entry(name, groups=["engineers"], tags="Arms，lab", port=port))
        add_board(sshd.entry("hidden", tags=["arms"]))
        header, _, *rows = bench.call("device_resources", tag="ARMS").splitlines()
    assert header.startswith("| board | load | memory |") and header.endswith("| problem |")
    assert [row.split(" | ")[0] for row in rows] == ["| arm-07", "| arm-08", "| arm-09"]
    assert "cores" in rows[0] and "does not answer" in rows[1] and "Connection refused" in rows[2]
