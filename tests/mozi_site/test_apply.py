import json

import pytest
import yaml
from django.core.management import CommandError, call_command
from django.db import connection

from agents.models import Agent, Person, Provider, Token
from mozi_site import apply_file
from tools import configuration

FILE = """
providers:
  - name: lab
    preset: custom-openai
    base_url: http://127.0.0.1:8000/v1/chat/completions
    api_key: ${LAB_KEY}
    body: {enable_thinking: false}
    models:
      - {id: big, context_window: 128000, input_price: 2, output_price: 0.8}
      - {id: org/small}
people:
  - {username: li, name: 李工, groups: [engineers], time_zone: Asia/Shanghai}
  - {username: admin, superuser: true, password: 0123456}
agents:
  - name: mozi
    model: lab/big
    fallbacks: [lab/org/small]
    system_prompt: 你是机器人团队的助手。Prices are in $${UNIT}.
    groups: [engineers]
    tools: {bash: Allow, write_file: {decision: ask, approvers: leads}}
tool_rules:
  - {tool: browser, decision: deny, group: interns}
bots:
  - {name: mozi, agent: mozi, platform: webchat}
"""


@pytest.fixture
def run(transactional_db, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("LAB_KEY", " sk-lab-secret ")

    def command(name, *arguments):
        call_command(name, *arguments)
        return capsys.readouterr().out

    def apply(content, *options):
        (path := tmp_path / "mozi.yaml").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return command("apply", str(path), *options)

    command.apply = apply
    return command


def test_applying_twice_changes_nothing(run):
    assert run.apply(FILE).count("created") == 6
    stamp = configuration.stamp()
    assert run.apply(FILE).count("unchanged") == 6
    assert configuration.stamp() == stamp
    endpoint = Provider.objects.get().endpoint
    assert (endpoint.base_url, endpoint.api_key) == ("http://127.0.0.1:8000/v1", "sk-lab-secret")
    assert Person.objects.get(username="admin", is_staff=True).check_password("0123456")
    assert Agent.objects.get().system_prompt.endswith("${UNIT}.")


def test_an_export_has_no_secret_and_applies_back(run):
    run.apply(FILE)
    exported = run("export")
    assert "secret" not in exported and "password" not in exported
    assert run.apply(exported).count("unchanged") == 6
    assert Provider.objects.get().api_key == "sk-lab-secret"
    with connection.cursor() as cursor:
        cursor.execute("SELECT api_key FROM agents_provider")
        assert "secret" not in cursor.fetchone()[0]
    call_command("flush", interactive=False)
    run.apply(exported)
    assert run("export") == exported


@pytest.mark.parametrize(
    "saved",
    [
        FILE.encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.encode("gbk"),
        FILE.replace("\n", "\r\n").encode(),
        json.dumps(yaml.safe_load(FILE.replace("0123456", "'0123456'")), indent="\t").encode(),
    ],
    ids=["bom", "utf-16", "gbk", "crlf", "json"],
)
def test_the_file_as_people_save_it(run, saved):
    run.apply(FILE)
    assert run.apply(saved).count("unchanged") == 6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("model: lab/big", "model: lab/huge", "agents › mozi › model: There is no model named “lab/huge”"),
        ("Asia/Shanghai", "Shanghai", "people › li › time_zone: Unknown time zone"),
        ("system_prompt:", "prompt:", "agents › mozi › prompt: Unknown field"),
        ("128000", "big", "providers › lab › models.big.context_window"),
        ("bash: Allow", "bash: maybe", "agents › mozi › tools.bash"),
        ("${LAB_KEY}", "${NO_SUCH_KEY}", "providers › lab › api_key: the environment variable NO_SUCH_KEY"),
        ("bots:", "robots:", "Unknown section “robots”"),
        ("bots:", "agents:", "Line 23: “agents” is given twice"),
        ("username: admin", "username: li", "people › li: it is listed twice"),
        ("    preset:", "\tpreset:", "Line 4 is indented with a tab"),
        ("name: lab", "name:\xa0lab", "Line 3 has a non-breaking"),
        ("preset: ", "preset：", "Line 4 has a full-width colon"),
        ("providers:", "```yaml\nproviders:", "Line 2 is a Markdown fence"),
        pytest.param(FILE, "\n", "The file is empty", id="empty"),
        ("{name: mozi, agent: mozi,", "{name: mozi,", "bots › mozi › agent"),
    ],
)
def test_a_bad_file_names_the_entry_and_field_and_changes_nothing(run, old, new, message):
    with pytest.raises(CommandError) as raised:
        run.apply(FILE.replace(old, new))
    assert message in str(raised.value)
    assert not Provider.objects.exists()


def test_a_small_file_of_aliases_cannot_grow_without_limit(run):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else '1'] * 10)}]" for n in range(12)]
    with pytest.raises(CommandError, match="1,000,000 values"):
        run.apply("\n".join(levels))


def test_a_dry_run_changes_nothing(run):
    assert "providers › lab: created" in run.apply(FILE, "--dry-run")
    assert not Provider.objects.exists()


def test_token_prints_only_a_token(run):
    run.apply(FILE)
    assert Token.holder(run("token", "li")).username == "li"
    with pytest.raises(CommandError, match="no active person"):
        run("token", "nobody")


def test_json_may_have_comments_and_trailing_commas_but_no_key_twice():
    assert apply_file.read(b'// staff\n{"people": [{"username": "li"},],}') == {
        "people": [{"username": "li"}]
    }
    for text in (b'{"people": [], "people": []}', b'{"people": [], "people": [],}'):
        with pytest.raises(apply_file.BadFile, match="given twice"):
            apply_file.read(text)
