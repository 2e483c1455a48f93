"""Boards from Feishu, from group chats and from subagents."""

import pytest

from agents.models import Approval, Person
from bots.models import Bot
from bots.outbox import progress
from mozi_site.apply import apply
from scheduling.models import Job
from tests.boards.helpers import add_board
from tests.support.emulator import Call, Say
from tests.support.factories import group
from tests.support.platforms.feishu import Feishu
from tests.support.waiting import eventually


@pytest.fixture
def feishu(site, arm, model, monkeypatch):
    """Li, an engineer, and Chen, a lead, have each said hello."""
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.05)
    add_board({"name": "arm-07", "approvers": ["leads"]})
    with Feishu() as platform:
        listed = [platform.sender_id(name) for name in ("li", "chen")]
        bot = {
            "name": "feishu",
            "agent": "mozi",
            "platform": "feishu",
            "allow_from": listed,
        }
        apply({"bots": [bot | platform.settings | platform.streaming_settings]})
        platform.bot = Bot.objects.get(name="feishu")
        for name, team in (("li", "engineers"), ("chen", "leads")):
            model.script(Say("Hello."))
            platform.ask("hi", sender=name)
            Person.objects.latest("pk").groups.add(group(team))
        yield platform
    assert platform.violations == []


def test_progress_is_one_card_and_only_a_leads_click_counts(feishu, model, sshd):
    checks = [Call(tool, {"board": "arm-07"}) for tool in ("device_resources", "device_temperature")]
    checks += [Call("ros2_topic_hz", {"topic": "/camera/image", "seconds": 3, "board": "arm-07"})]
    restart = Call("device_exec", {"command": "echo restarted >> camera-on", "board": "arm-07"})
    model.script(
        *(Say(calls=[call]) for call in checks), Say("The camera is silent.", calls=[restart]), Say("Fixed.")
    )
    earlier = len(feishu.shown)
    feishu.say("arm-07 相机没图像，查一下")
    card = eventually(lambda: [shown for shown in feishu.shown if "ROS 2 话题" in shown.text])[0]
    assert "磁盘" in card.text and "温度" in card.text
    assert len(feishu.shown) == earlier + 1
    question = feishu.wait_for("echo restarted", chat="chen")
    assert (
        "Board: arm-07" in question.text and Approval.objects.get().requester.get_full_name() in question.text
    )
    feishu.click(question, "同意", "li")
    assert Approval.objects.get().state == "pending"
    feishu.click(question, "同意", "chen")
    feishu.wait_for("Fixed.")
    assert (sshd.home / "camera-on").read_text() == "restarted\n"


def test_a_group_is_not_told_which_boards_there_are(feishu):
    assert "in private" in feishu.ask("/boards", group="everyone")
    feishu.wait_for("arm-07")
    assert "arm-07" not in str(feishu.texts("everyone"))


def test_a_subagent_works_on_its_roots_board_and_asks_there(bench, model, sshd):
    delegate, command = Call("subagent", {"task": "look"}), Call("bash", {"command": "pwd"})
    model.script(Say(calls=[delegate]), Say(calls=[command]), Say("Looked."), Say("Done."))
    bench.chat.send("go")
    bench.decide(bench.chat.until("approval")["id"])
    bench.result()
    assert model.requests[-2].tool_results == [str(sshd.home)]
    assert "device_info" in model.requests[-2].tool_names


def test_a_job_checks_a_board_unasked_and_a_lead_approves_its_change(feishu, model, sshd):
    job = {"name": "watch", "kind": "agent", "message": "Clean arm-07", "every": 86400}
    model.script(Say(calls=[Call("cron_add", job)]), Say("Scheduled."))
    feishu.ask("every day")
    Job.objects.update(approved_tools=["device_exec"])
    check = Call("device_resources", {"board": "arm-07"})
    clean = Call("device_exec", {"command": "echo cleaned >> done", "board": "arm-07"})
    model.script(Say(calls=[check]), Say(calls=[clean]), Say("Cleaned."))
    feishu.say("/jobs run watch")
    question = feishu.wait_for("echo cleaned", chat="chen")
    assert "memory" in model.requests[-1].tool_results[0] and not (sshd.home / "done").exists()
    feishu.click(question, "Approve", "chen")
    feishu.wait_for("Cleaned.")
    assert (sshd.home / "done").read_text() == "cleaned\n"
