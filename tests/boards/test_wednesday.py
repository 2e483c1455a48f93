"""Diagnosing a robot, with real server processes that are killed on the way."""

import pytest

from tests.boards.helpers import Bench
from tests.support.admin import ADMIN, admin_pages
from tests.support.emulator import Call, Say
from tests.support.waiting import eventually
from tests.tools.builtin.test_shell import Sleepers

PEOPLE = {"wang": ["engineers"], "chen": ["leads"], "sun": ["sales"], "lin": ["engineers", "leads"]}


@pytest.mark.parametrize("kind", ["installation", "cluster"])
def test_the_camera_has_no_image(request, kind, model, sshd):
    mozi = request.getfixturevalue(kind)
    board = sshd.entry("arm-07", groups=["engineers"], approvers=["leads"], ros_domain_id=7)
    people = [{"username": name, "groups": groups} for name, groups in PEOPLE.items()]
    mozi.configure(model, people=[*people, ADMIN], boards=[board])
    mozi.start()
    lin, wang, chen, sun = map(mozi.user, ("lin", "wang", "chen", "sun"))
    chen.chat()

    checks = [Call(f"device_{name}", {"board": "arm-07"}) for name in ("resources", "temperature", "logs")]
    checks.append(Call("ros2_topic_hz", {"topic": "/camera/image", "seconds": 1, "board": "arm-07"}))
    restart = "echo restarted | tee -a camera-on"
    model.script(Say(calls=checks), Say(calls=[Call("device_exec", {"command": restart, "board": "arm-07"})]))
    chat = lin.chat()
    chat.send("arm-07 相机没图像，查一下")
    approval = chat.until("approval")["id"]
    assert [e["tool"] for e in chat.events if e["type"] == "tool_result"] == [call.name for call in checks]
    assert "No message came" in model.requests[-1].tool_results[-1]
    [seen] = chen.items("/api/approvals")
    assert "arm-07" in seen["preview"] and restart in seen["preview"] and "lin" in str(seen)
    assert lin.http.post(f"/api/approvals/{approval}", json={"approve": True}).status_code == 404

    assert "reserved by lin" in Bench(wang, model).call("device_exec", command="true", board="arm-07")
    assert "no board of that name" in Bench(sun, model).call("device_info", board="arm-07")

    mozi.kill()
    mozi.start()
    model.script(Say("The camera is back."))
    chen.http.post(f"/api/approvals/{approval}", json={"approve": True}).raise_for_status()
    eventually(lambda: "The camera is back." in chat.texts("assistant"))
    assert (sshd.home / "camera-on").read_text() == "restarted\n"

    second, sleepers = Bench(lin, model), Sleepers()
    second.chat.ask("/connect arm-07")
    second.decide(second.request("bash", command=f"echo once >> ran; {sleepers.command}"), by=chen)
    eventually(lambda: sleepers.count() == 3)
    mozi.kill()
    eventually(lambda: sleepers.count() == 0)
    mozi.start()
    eventually(lambda: "Done." in second.chat.texts("assistant"), 60)
    assert "Outcome unknown" in model.requests[-1].tool_results[0]
    second.chat.connect()
    assert second.call("read_file", path="ran") == "once\n"  # run once, and still connected

    audit = admin_pages(mozi, '/admin/agents/auditevent/?q=arm-07 "board command"', rows=True)
    [done] = [page for page in audit if restart in page]
    assert all(fact in done for fact in (">lin<", '"approved_by": "chen"', "restarted\n[Exit code 0]"))
    assert sum("Outcome unknown" in page for page in audit) == 1
