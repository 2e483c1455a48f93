import io
import json

import pytest
from django.core.management import CommandError, call_command

from mozi_site import extension
from mozi_site.apply import apply
from mozi_site.doctor import environment, machine
from tests.support.waiting import free_port


def examine():
    output, failed = io.StringIO(), False
    try:
        call_command("doctor", "--json", stdout=output)
    except CommandError:
        failed = True
    report = json.loads(output.getvalue())
    assert report["ok"] != failed
    return report["ok"], {check["name"]: check for check in report["checks"]}


def test_a_sound_installation_passes(site, model):
    ok, checks = examine()
    assert ok, checks
    assert {"Database", "Broker", "Disk", "Workers", "Beat", "Sandbox"} <= set(checks)
    assert checks["Provider lab"]["text"] == "big answered" and len(model.requests) == 1
    assert checks["Browser"]["text"].startswith("Chromium 1")


def test_each_failure_names_its_fix(site, model, settings, monkeypatch):
    model.key, settings.CHROMIUM, closed = "changed", "/bin/false", free_port()
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-left-over")
    monkeypatch.setenv("MOZI_PUBLIC_URI", "x")
    bot = {
        "name": "ding",
        "agent": "mozi",
        "platform": "dingtalk",
        "app_key": "k",
        "app_secret": "s3cr3t-value",
    }
    apply(
        {
            "bots": [bot | {"api_url": f"http://127.0.0.1:{closed}"}],
            "mcp_servers": [{"name": "wiki", "url": f"http://127.0.0.1:{closed}/mcp"}],
            "boards": [
                {"name": "arm", "host": "127.0.0.1", "port": closed, "user": "root", "password": "pw"}
            ],
        }
    )
    ok, checks = examine()
    failed = {name for name, check in checks.items() if check["level"] == "failed"}
    assert not ok and failed >= {"Provider lab", "Bot ding", "MCP server wiki", "Board arm", "Browser"}
    assert all(checks[name]["link"] for name in ("Bot ding", "MCP server wiki", "Board arm"))
    assert "mozi config set providers.lab.api_key" in checks["Provider lab"]["text"]
    assert "Ignored" in checks["DEEPSEEK_API_KEY"]["text"] and "sk-left-over" not in str(checks)
    assert "MOZI_PUBLIC_URL?" in checks["MOZI_PUBLIC_URI"]["text"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dot_env_file_is_not_passed_over_in_silence(db, home, monkeypatch, encoding):
    monkeypatch.delenv("DEEPSEEK_API_KEY", raising=False)
    (home / ".env").write_text("export DEEPSEEK_API_KEY = sk-1\r\nPOSTGRES_PASSWORD=x\r\n", encoding)
    [found] = [status for status in environment.ignored() if status.name == str(home / ".env")]
    assert "Put DEEPSEEK_API_KEY in" in found.text and "sk-1" not in found.text


def test_a_server_on_utc_with_an_admin_elsewhere(db, settings):
    apply({"people": [{"username": "boss", "superuser": True, "time_zone": "Asia/Shanghai"}]})
    settings.TIME_ZONE = "Etc/UTC"
    assert "TZ=Asia/Shanghai" in extension.statuses()[0].text
    settings.TIME_ZONE = "Asia/Shanghai"
    assert not extension.statuses()


def test_a_broker_that_is_down(settings):
    settings.REDIS_URL = f"redis://127.0.0.1:{free_port()}"
    assert machine.broker().level == "failed"


@pytest.mark.parametrize(("arguments", "code"), [([], 1), (["--deploy"], 0)])
def test_only_a_plain_check_runs_the_doctor(installation, arguments, code):
    done = installation.run("check", *arguments, check=False)
    assert done.returncode == code
    assert ("Run: mozi onboard" in done.stdout) == bool(code)
