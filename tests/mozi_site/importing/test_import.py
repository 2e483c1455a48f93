import io
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from agents.models import Agent, Conversation, Message, Person, Provider, Skill
from bots.models import Bot
from memory.models import Memory
from mozi_site.importing import storing
from scheduling.models import Job
from scheduling.schedules import Schedule
from tests.mozi_site.importing import samples
from tests.support.emulator import Say
from tests.support.factories import PersonFactory, ProviderFactory
from tools.models import McpServer, SearchService

YES = ("--yes", "--owner", "owner")


@pytest.fixture
def owner(db):
    return PersonFactory(username="owner")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("ROUTER_KEY", "sk-router")

    def import_(files, *arguments, answers=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(answers))
        source, output = samples.write(tmp_path / "source", files), io.StringIO()
        call_command("import", str(source), "--time-zone", "Asia/Shanghai", *arguments, stdout=output)
        return output.getvalue()

    return import_


def counts():
    return {model: model._base_manager.count() for model in apps.get_models()}


def texts_of(**conversation):
    return list(
        Conversation.objects.get(**conversation).messages.order_by("position").values_list("text", flat=True)
    )


def test_openmozi(owner, run):
    said = run(samples.openmozi(), *YES)
    assert dict(Provider.objects.values_list("preset", "api_key")) == {
        "deepseek": "sk-deep",
        "ark": "sk-ark",
        "custom-openai": "sk-lab",
    }
    agent = Agent.objects.get(name="openmozi")
    assert (str(agent.model), agent.model.context_window) == ("custom-openai/big", 32768)
    assert (agent.system_prompt, agent.temperature, agent.listed_skills) == ("你是墨子。", 0, ["greeting"])
    assert Bot.objects.get(platform="feishu").values["app_secret"] == "fs"
    assert Skill.objects.get().files.get().path == "scripts/list.sh"
    memory = Memory.objects.get(space__person=owner)
    assert (memory.text, memory.tags, memory.at.timestamp()) == (
        "喜欢表格 ${HOME}",
        ["style"],
        samples.NOON / 1000,
    )
    assert set(Job.objects.values_list("name", "kind", "enabled")) == {
        ("日报", "agent", False),
        ("water", "reminder", False),
    }
    assert Job.objects.get(name="日报").schedule == {"cron": "0 18 * * 1-5", "time_zone": "Asia/Shanghai"}
    assert texts_of(title="feishu:ou_b") == ["Hi", "", "Done"]
    left = said.partition("Not carried over:")[2]
    for omission in (
        "past",
        "server",
        "app_secret",
        "feishu:oc_1",
        "abandoned branches: 1",
        "pictures and files: 1",
    ):
        assert omission in left
    assert "sk-" not in said


def test_nanobot(owner, run):
    said = run(samples.NANOBOT, *YES)
    agent = Agent.objects.get(name="nanobot")
    models = [str(agent.model), *map(str, agent.fallbacks.all())]
    assert models == ["openrouter/anthropic/claude-x", "deepseek/deepseek-chat"]
    assert (agent.model.provider.api_key, agent.max_output_tokens, agent.system_prompt) == (
        "sk-router",
        999,
        "Be kind.",
    )
    ding = Bot.objects.get(platform="dingtalk")
    assert (ding.account, ding.listed, ding.access) == ("d", ["u1"], "request")
    assert set(
        McpServer.objects.values_list("transport", "enabled", "timeout", "every_agent", "grants__tools")
    ) == {
        ("stdio", False, 30, False, ""),
        ("sse", True, 60, False, "find"),
    }
    assert list(Memory.objects.filter(space__person=owner).order_by("pk").values_list("text", "tags")) == [
        ("[x] Technical", []),
        ("Tea\n  - green", ["Preferences"]),
        ("用中文回答", ["Preferences"]),
    ]
    message = Message.objects.get()
    assert message.created_at == datetime(2026, 8, 1, 1, tzinfo=UTC)
    assert Memory.objects.get(text="Asked for leave").space.person == message.author != owner
    assert Job.objects.get().schedule == {"cron": "30 0 9 * * *", "time_zone": "Europe/Paris"}
    assert all(word in said for word in ("NOT_SET_ANYWHERE", "telegram", "HEARTBEAT.md", "dream"))
    assert "slack" not in said and "tg-secret" not in said


def test_nanobot_ts_needs_no_owner(db, run):
    run(samples.NANOBOT_TS, "--yes")
    agent = Agent.objects.get(name="nanobot-ts")
    assert (str(agent.model), agent.max_steps) == ("openai/gpt-4o", 12)
    assert McpServer.objects.values_list("name", "command", "enabled").get() == ("files", "npx", False)


def test_octobot(db, run):
    run(samples.OCTOBOT, "--yes")
    assert Agent.objects.get(name="octobot").model.provider.preset == "ark-coding"
    assert SearchService.objects.values_list("kind", "api_key").get() == ("tavily", "tvly-1")
    assert (Skill.objects.get().name, McpServer.objects.get().name, Bot.objects.count()) == (
        "tmux",
        "sqlite",
        1,
    )


@pytest.mark.parametrize(
    ("files", "platform", "values"),
    [
        (samples.openmozi(), "qq", {"app_id": "102", "app_secret": "qs"}),
        (
            samples.openmozi(),
            "wecom-app",
            {"corp_id": "ww1", "agent_id": 1000002, "encoding_aes_key": "a" * 43},
        ),
        (samples.NANOBOT, "wecom", {"bot_id": "b", "secret": "s"}),
        (samples.NANOBOT_TS, "email", {"address": "bot@example.com", "password": "p"}),
        (samples.NANOBOT_TS, "whatsapp", {}),
    ],
)
def test_channels(owner, run, files, platform, values):
    run(files, *YES)
    assert values.items() <= Bot.objects.get(platform=platform).values.items()


def test_it_shows_a_dry_run_and_asks(owner, run, tmp_path):
    before = counts()
    assert "agents › openmozi" in run(samples.openmozi(), "--dry-run")
    assert json.loads(run({}, "--json"))["dry_run"]
    source = {path: path.stat().st_ctime_ns for path in tmp_path.rglob("*")}
    for arguments, answers, cause in [
        ((), "", "Nobody answered"),
        ((), "owner\nn\n", "declined"),
        ((), "nobody\ny\n", "no active person"),
        (("--yes",), "", "--owner"),
        ((*YES, "--assign", "feishu:typo=owner"), "", "no conversation"),
    ]:
        with pytest.raises(CommandError, match=cause):
            run({}, *arguments, answers=answers)
    assert counts() == before
    run({}, answers="owner\ny\n")
    assert Memory.objects.get().space.person == owner
    assert {path: path.stat().st_ctime_ns for path in tmp_path.rglob("*")} == source


def test_a_failure_at_the_end_leaves_nothing(owner, run, monkeypatch):
    def fail(*_arguments):
        raise OSError("The disk is full")

    before = counts()
    monkeypatch.setattr(storing, "_extend", fail)
    with pytest.raises(CommandError, match="disk is full"):
        run(samples.openmozi(), *YES)
    assert counts() == before


def test_again_it_adds_only_what_is_new_and_keeps_edits(owner, run):
    files = samples.openmozi()
    run(files, *YES)
    Agent.objects.update(system_prompt="Edited")
    Job.objects.update(enabled=True, message="Edited")
    before = counts()
    assert "New:" not in run(files, *YES)
    assert counts() == before
    assert Agent.objects.get().system_prompt == "Edited" and not Job.objects.filter(enabled=False)
    files["sessions/s1.jsonl"].append({"role": "user", "content": "One more"})
    run(files, *YES)
    assert texts_of(title="Torque")[-2:] == ["There is arm.log.", "One more"]


def test_senders_stay_apart_until_they_are_assigned(owner, run):
    wang = PersonFactory(username="wang")
    run(samples.openmozi(), *YES)
    assert Conversation.objects.values("space").distinct().count() == 3
    assert Person.objects.filter(is_active=False).count() == 2
    run({}, *YES, "--assign", "feishu:ou_a=wang")
    run({}, *YES)
    assert texts_of(space__person=wang, summary="Earlier") == ["My salary"]
    assert (Conversation.objects.count(), Person.objects.filter(is_active=False).count()) == (3, 1)


def test_a_provider_of_the_same_name_elsewhere_is_not_used(owner, run):
    ProviderFactory(name="custom-openai", base_url="https://elsewhere.example/v1", api_key="mine")
    run(samples.openmozi(), *YES)
    assert Agent.objects.get().model.provider.api_key == "sk-lab"
    assert Provider.objects.get(name="custom-openai").api_key == "mine"


def test_an_imported_conversation_can_be_continued(site, model, run):
    user = site.user("owner")
    run(samples.openmozi(model.url, model.key), *YES)
    model.script(Say("Only that."))
    conversation = Conversation.objects.get(title="Torque")
    assert str(conversation.pk) in [listed["id"] for listed in user.items("/api/conversations")]
    assert type(user.chat("openmozi"))(user, conversation.pk).ask("Any more?") == "Only that."


@pytest.mark.parametrize(
    ("system", "expression", "runs_on"),
    [
        ("openmozi", "0 9 1-7 * 1", lambda day: day.day <= 7 and day.weekday() == 0),
        ("openmozi", "0 0 9 8-21 * 0,5", lambda day: 8 <= day.day <= 21 and day.weekday() in (4, 6)),
        ("openmozi", "0 9 1-31 * 2", lambda day: day.weekday() == 1),
        ("openmozi", "0 9 13 * 0-6", lambda day: day.day == 13),
        ("openmozi", "0 9 */2 * 1", lambda day: day.day % 2 and day.weekday() == 0),
        ("openmozi", "0 9 13 * 5", None),
        ("openmozi", "0 9 * * 1-7", None),
        ("nanobot", "0 9 13 * 5", lambda day: day.day == 13 or day.weekday() == 4),
        ("nanobot", "0 9 */2 * 1", lambda day: day.day % 2 or day.weekday() == 0),
    ],
)
def test_a_job_runs_when_it_did_or_is_listed(owner, run, system, expression, runs_on):
    files = samples.openmozi() if system == "openmozi" else {"config.json": samples.NANOBOT["config.json"]}
    said = run(
        files | {"cron/jobs.json": {"jobs": [samples.job("x", {"kind": "cron", "expr": expression})]}}, *YES
    )
    if not runs_on:
        assert not Job.objects.exists() and expression in said.partition("Not carried over:")[2]
        return
    start = datetime(2030, 1, 1, tzinfo=ZoneInfo("Asia/Shanghai"))
    expected = list(filter(runs_on, (start + timedelta(days=n, hours=9) for n in range(400))))
    assert Schedule.load(Job.objects.get().schedule).times_after(start, len(expected)) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_in_other_encodings(owner, run, tmp_path, encoding):
    for path in samples.write(tmp_path / "source", samples.openmozi()).glob("config.local.json5"):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    run({}, *YES)
    assert Agent.objects.get().system_prompt == "你是墨子。"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": "x"}, "holds nothing"),
        ({"config.json": '{\n"providers": {"a": "sk-secret" "b"}}'}, "line 2"),
        ({"config.yaml": "providers:\n  a: 'sk-secret\n"}, "line 2"),
        ({"config.json": {"providers": ["sk-secret"]}}, "providers should be an object"),
        ({"skills/tmux/SKILL.md": samples.SKILL}, "Add a provider first"),
    ],
)
def test_a_source_that_cannot_be_used(db, run, files, cause):
    with pytest.raises(CommandError, match=cause) as raised:
        run(files, "--yes")
    assert "sk-secret" not in str(raised.value)


def test_a_time_in_seconds_is_understood_and_an_unreadable_one_costs_no_message(owner, run):
    lines = [
        {"type": "session", "sessionKey": "webchat:1"},
        {"role": "user", "content": "one", "timestamp": samples.NOON // 1000},
        {"role": "assistant", "content": "two", "timestamp": "02/03/2026"},
    ]
    said = run(
        {
            "config.json": {
                "providers": {"deepseek": {"apiKey": "k"}},
                "agent": {"defaultProvider": "deepseek"},
            },
            "sessions/s.jsonl": lines,
        },
        *YES,
    )
    assert texts_of() == ["one", "two"] and "times that cannot be read: 1" in said
    assert {message.created_at.timestamp() for message in Message.objects.all()} == {samples.NOON / 1000}
