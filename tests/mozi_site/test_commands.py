import io
import json
import subprocess
import sys
import urllib.request

import pytest
from django.core.management import CommandError, call_command

from agents.models import Agent, AuditEvent, Provider
from mozi_site import installation as setting_up
from mozi_site.apply import apply
from mozi_site.cli import own_commands
from mozi_site.log_reader import LogReader
from mozi_site.server import running
from tests.support.process import ROOT
from tests.support.waiting import free_port, is_listening


def mozi(*arguments):
    call_command(*arguments, stdout=(output := io.StringIO()))
    return output.getvalue()


def test_the_help_lists_every_command_and_loads_no_django(installation):
    installation.command.insert(1, "-Ximporttime")
    for arguments in ([], ["--help"], ["--version"]):
        done = installation.run(*arguments)
        assert "django" not in done.stderr
        assert ("  onboard " in done.stdout) == (arguments != ["--version"])
    assert done.stdout.startswith("mozi 0.") and not installation.home.exists()
    assert set(own_commands()) == {p.stem for p in ROOT.glob("mozi_site/management/commands/[!_]*.py")}


def test_a_server_in_the_background(installation):
    try:
        started = installation.run("start", "--detach", "--web-only", "--port", str(installation.port))
        assert installation.url in started.stdout
        assert urllib.request.urlopen(f"{installation.url}/health").status == 200
        assert "already running" in installation.run("start", "--detach", check=False).stderr
        [first] = json.loads(installation.run("status", "--json").stdout)["processes"]
        assert first["address"] == installation.url and first["memory_bytes"] > 2**20

        installation.run("restart", "--port", str(port := free_port()))
        [second] = json.loads(installation.run("status", "--json").stdout)["processes"]
        assert second["pid"] != first["pid"] and "connector" not in second["roles"]
        assert is_listening(port) and not is_listening(installation.port)
    finally:
        stopped = installation.run("kill")
    assert "has stopped" in stopped.stdout and not is_listening(port)


@pytest.fixture
def serving(monkeypatch):
    record = running.Record(1, "http://127.0.0.1:8123", ["web"], [])
    return lambda: monkeypatch.setattr(running, "servers", lambda: [(record, None)])


def test_an_invitation_names_the_port_in_use(db, serving, monkeypatch):
    monkeypatch.delenv("PORT", raising=False)
    running.save_port(4000)
    assert mozi("people", "invite", "li").startswith("http://127.0.0.1:4000/")
    serving()
    assert mozi("people", "invite", "wang").startswith("http://127.0.0.1:8123/")


def test_looking_does_not_migrate_under_an_earlier_releases_server(db, serving, monkeypatch):
    serving()
    monkeypatch.setattr(setting_up, "is_current", lambda: False)
    with pytest.raises(CommandError, match="mozi restart"):
        mozi("models")


def test_status_does_not_set_up_a_mistyped_home(installation):
    done = installation.run("status", check=False)
    assert done.returncode == 3 and f"no installation in {installation.home}" in done.stdout


@pytest.mark.parametrize("command", [["apply"], ["restore"], ["people", "add"], ["mcp", "add", "--file"]])
def test_a_missing_file_is_named(db, tmp_path, command):
    with pytest.raises(CommandError, match=r"absent: No such file or directory\."):
        mozi(*command, str(tmp_path / "absent"))


def test_stop_leaves_a_process_that_only_has_the_servers_pid(home):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        (home / "run").mkdir()
        record = {"pid": other.pid, "address": "", "roles": ["web"], "arguments": []}
        (home / f"run/{other.pid}.json").write_text(json.dumps(record))
        assert mozi("stop") == "Mozi is not running.\n"
        other.communicate(b"\n")
    assert other.returncode == 0


def test_logs_by_level_across_rotation(home):
    def entry(level, text):
        return f"2027-01-02 10:00:00,123 {level} agents: {text}\n"

    (home / "logs").mkdir()
    log, failure = home / "logs/mozi.log", entry("ERROR", "old\nTraceback\n  line")
    log.with_suffix(".log.1").write_text(failure)
    log.write_text(entry("INFO", "an ERROR \x1b[2J") + entry("WARNING", "last"))
    assert mozi("logs", "--level", "ERROR") == failure
    assert mozi("logs", "-n", "2") == entry("INFO", "an ERROR ␛[2J") + entry("WARNING", "last")

    reader = LogReader(log, "warning")
    assert reader.latest(0) == ""
    with log.open("a") as file:
        file.write(entry("INFO", "quiet") + entry("ERROR", "before"))
    log.rename(log.with_suffix(".log.1"))
    log.write_text(entry("ERROR", "after"))
    following = reader.follow()
    assert [next(following), next(following)] == [entry("ERROR", "before"), entry("ERROR", "after")]


def test_config_changes_one_value_and_keeps_the_rest(site, model):
    site.allow("bash")
    for name, value in {
        "agents.mozi.tools.write_file": "ask",
        "agents.mozi.max_steps": "7",
        "agents.mozi.system_prompt": "[Note] be brief: 123 # really",
        "agents.mozi.groups": "[engineers, leads]",
        "providers.lab.models": "[gpt-4.1]",
        "providers.lab.models.gpt-4.1.input_price": "2.5",
        "providers.lab.headers.X-One": "1st",
        "providers.lab.headers.X-Two": "2nd",
        "bots.mozi.enabled": "false",
    }.items():
        assert "updated" in mozi("config", "set", name, value)
    agent = json.loads(mozi("config", "get", "agents.mozi", "--json"))
    assert agent["tools"] == {"bash": "allow", "write_file": "ask"} and agent["max_steps"] == 7
    assert agent["groups"] == ["engineers", "leads"]
    assert mozi("config", "get", "agents.mozi.system_prompt") == "[Note] be brief: 123 # really\n"
    assert mozi("config", "get", "agents.mozi.approval_hours") == "24\n"
    assert mozi("config", "get", "bots.mozi.enabled") == "false\n"
    provider = Provider.objects.get()
    assert (provider.api_key, provider.headers) == (model.key, {"X-One": "1st", "X-Two": "2nd"})
    assert model.key not in mozi("config", "get")
    models = json.loads(mozi("models", "--json"))
    assert [(m["model"], m["agents"]) for m in models] == [("lab/big", ["mozi"]), ("lab/gpt-4.1", [])]
    assert "2.5" in mozi("models").splitlines()[2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["get", "providers.lab.api_key"], "not read"),
        (["get", "agent.mozi"], "There is: providers"),
        (["set", "agents.nobody.model", "lab/big"], "There is: mozi"),
        (["set", "agents.mozi.max_steps", "many"], "max_steps"),
        (["set", "agents.mozi.colour", "red"], "Unknown field"),
        (["set", "agents.mozi.name", "other"], "identifies"),
    ],
)
def test_config_names_what_is_wrong(site, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        mozi("config", *arguments)
    assert [agent.name for agent in Agent.objects.all()] == ["mozi"]


def test_a_new_token_and_a_removed_mcp_server_are_audited(db):
    apply(
        {"people": [{"username": "li"}], "mcp_servers": [{"name": "wiki", "url": "http://127.0.0.1:9/mcp"}]}
    )
    assert [server["name"] for server in json.loads(mozi("mcp", "list", "--json"))] == ["wiki"]
    mozi("token", "li"), mozi("mcp", "remove", "wiki")
    changes = [event.details["changes"] for event in AuditEvent.objects.order_by("pk")]
    assert changes[-2:] == [["tokens › li: created"], ["mcp_servers › wiki: removed"]]
