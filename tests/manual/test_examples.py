"""Every fenced block of the manual is run or, where it needs a terminal or the outside, parsed."""

import configparser
import io
import json
import os
import re
import shlex
import shutil
import subprocess

import openpyxl
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from django.core.management import CommandError, call_command, get_commands, load_command_class

from agents.models import Person
from agents.skills import manifest
from agents.slash import registry
from bots.models import Bot, Route
from mozi_site import apply_file
from mozi_site.apply import apply
from mozi_site.server.web import MAX_BODY_BYTES
from tests.manual.examples import PAGES, examples, inline
from tests.mozi_site.importing import samples
from tests.support.process import ROOT
from tests.support.skills import skill_text, zipped

ADDRESS = "http://127.0.0.1:3000"
# These need no terminal, no other machine and no server of their own.
RUNNABLE = re.compile(
    r"mozi (apply|config|export|import .*--yes|people|token|skills (install \S+\.zip|list))"
)


def test_no_block_goes_unchecked():
    checked = {"yaml", "python", "sh", "json", "markdown", "text", "ini", "nginx"}
    assert [str(example) for example in examples() if example.language not in checked] == []


@pytest.fixture
def company(db, home):
    """What the examples refer to. Nothing is committed, so no bot or server that they add is contacted."""
    shutil.copytree(ROOT / "examples/plugins", home / "plugins")
    feishu = {"name": "mozi-feishu", "platform": "feishu", "app_id": "cli_a1b2", "app_secret": "s"}
    apply(
        {
            "providers": [{"name": "lab", "preset": "ollama", "models": ["big", "small"]}],
            "people": [{"username": "li"}, {"username": "zhao"}],
            "agents": [{"name": "mozi", "model": "lab/big"}],
            "bots": [{"name": "mozi", "agent": "mozi"}, {"agent": "mozi", **feishu}],
        }
    )
    group = Route.open(Bot.objects.get(name="mozi-feishu"), "oc_1", is_group=True, title="Test team")
    group.members.add(Person.objects.get(username="zhao"))


@pytest.mark.parametrize("example", examples("yaml"), ids=str)
def test_an_apply_file_applies(example, company, monkeypatch):
    key, formats = Ed25519PrivateKey.generate(), serialization
    private = key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, formats.NoEncryption())
    public = key.public_key().public_bytes(formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH)
    for name in re.findall(r"\$\{(\w+)\}", example.text):
        is_key = re.search(rf"private_key: \W+{name}", example.text)
        monkeypatch.setenv(name, private.decode() if is_key else "a" * 43)
    document = apply_file.read(example.text.replace("ssh-ed25519 AAAA...", public.decode()).encode())
    assert not all(line.endswith("unchanged") for line in apply(document))
    assert all(line.endswith("unchanged") for line in apply(document))


def lines_of(example):
    return [line.strip() for line in example.text.replace("\\\n", "").splitlines() if line.strip()]


def mozi_arguments(line):
    match = re.search(r"(?:^|\| |/bin/)mozi (.*)", line)
    # What follows -- is another program's, and the command takes it off before parsing.
    return shlex.split(re.split(r" (?:[<>|]|--) ", match[1])[0], comments=True) if match else None


def parse(name, *arguments):
    load_command_class(get_commands()[name], name).create_parser("mozi", name).parse_args(arguments)


@pytest.mark.parametrize("example", examples("sh"), ids=str)
def test_command_lines(example, company, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    samples.write(tmp_path / ".mozi", samples.openmozi())
    (tmp_path / "tools.zip").write_bytes(zipped({"flash/SKILL.md": skill_text("flash")}))
    staff = openpyxl.Workbook()
    for row in (["username", "name"], ["wang", "Wang Fang"]):
        staff.active.append(row)
    staff.save(tmp_path / "staff.xlsx")

    subprocess.run(["bash", "-n"], input=example.text, text=True, check=True)
    for line in lines_of(example):
        if RUNNABLE.match(line):
            call_command(*map(os.path.expanduser, mozi_arguments(line)), stdout=io.StringIO())
        elif arguments := mozi_arguments(line):
            parse(*arguments)
        elif target := re.match(r"make (\w+)", line):
            assert f"\n{target[1]}:" in (ROOT / "Makefile").read_text()


def test_commands_in_the_text_parse():
    """They may leave out what is required, and have placeholders in capitals."""
    for page in PAGES:
        for span in inline(page, "code_inline"):
            if re.match(r"mozi [a-z]", span.content):
                try:
                    parse(*mozi_arguments(span.content))
                except CommandError as error:
                    assert re.search("are required|expected one|'[A-Z]+'", str(error)), (page, span.content)


def test_http_examples_are_sent(site, tmp_path):
    admin = site.user("root", admin=True)
    apply({"collections": [{"name": "manuals", "agents": ["mozi"]}]})
    (tmp_path / "arm.md").write_text("# Arm\n\nIt has six joints.")
    sent = [example for example in examples("sh") if "curl " in example.text]
    assert sent
    for example in sent:
        script = example.text.replace(ADDRESS, site.url).replace(
            "curl ", "curl --silent --fail --noproxy '*' "
        )
        assert "https://" not in script
        environment = {"PATH": os.environ["PATH"], "TOKEN": admin.token}
        subprocess.run(["bash", "-e"], input=script, text=True, env=environment, cwd=tmp_path, check=True)
    assert admin.items("/api/collections/manuals/documents")[0]["name"] == "arm.md"


def test_python_examples_run(site, li, monkeypatch):
    monkeypatch.setenv("TOKEN", li.token)
    defined = {}
    for example in examples("python"):
        if example.page != "docs/library.md":  # test_library.py runs those as programs
            exec(compile(example.text.replace(ADDRESS, site.url), str(example), "exec"), defined)
    assert site.model.requests[0].last_user_text.startswith("What is 6*7?")
    defined["test_a_sum"](li, site.model)


def test_socket_frames_are_understood(li):
    chat = li.chat()
    for example in examples("json"):
        for line in lines_of(example):
            chat.socket.send(line)
            if json.loads(line)["type"] == "message":
                chat.until("done")
    assert chat.ask("still there").startswith("Echo: still there")  # any `error` event fails it


def test_slash_commands_are_accepted(li):
    chat = li.chat()
    for example in examples("text"):
        for line in lines_of(example):
            assert registry.parse(line)[0] in registry.registered()
            chat.post(line).raise_for_status()
            chat.post("/stop")
            chat.settle()


def test_a_skill_is_read_without_warnings():
    for example in examples("markdown"):
        skill = manifest.parse(example.text, "folder")
        assert skill.name != "folder" and not (skill.problem or skill.warnings)


def test_the_service_and_the_proxy_fit_the_server():
    for example in examples("ini"):
        (unit := configparser.ConfigParser(strict=False, interpolation=None)).read_string(example.text)
        parse(*mozi_arguments(unit["Service"]["ExecStart"]))
    for example in examples("nginx"):
        assert f"client_max_body_size {MAX_BODY_BYTES >> 20}m;" in example.text
