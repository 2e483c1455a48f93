import ast
import gettext
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import unfold
from django.utils import translation

from agents.models import Approval
from tests.support.emulator import Call, Say
from tests.support.factories import PersonFactory
from tests.support.process import ROOT

CATALOGUES = Path("mozi_site/locale/zh_Hans/LC_MESSAGES")
DOMAINS = ["django", "djangojs"]
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[.\d]*[sdf]|\{\w*\}")


def compiled(root, domain):
    with (root / CATALOGUES / f"{domain}.mo").open("rb") as file:
        entries = gettext.GNUTranslations(file)._catalog
    return {english: chinese for english, chinese in entries.items() if english}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """A copy of the source after `make messages`."""
    copy = tmp_path_factory.mktemp("messages") / "source"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "node_modules"))
    subprocess.run([copy / "scripts/messages"], env={**os.environ, "PYTHON": sys.executable}, check=True)
    return copy


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("fault", ["--untranslated", "--only-fuzzy"])
def test_every_message_in_the_source_is_translated(fresh, domain, fault):
    found = subprocess.check_output(["msgattrib", fault, fresh / CATALOGUES / f"{domain}.po"], text=True)
    assert not found, f"Run `make messages`, and translate these:\n{found}"


def test_no_message_hides_in_an_f_string(settings):
    """Debian 12's xgettext does not look inside them."""
    hidden = [
        f"{file}:{call.lineno}"
        for app in settings.MOZI_APPS
        for file in (ROOT / app).rglob("*.py")
        for text in ast.walk(ast.parse(file.read_text()))
        if isinstance(text, ast.JoinedStr)
        for call in ast.walk(text)
        if isinstance(call, ast.Call) and re.match(r"(_|\w*gettext\w*)\(['\"]", ast.unparse(call))
    ]
    assert not hidden


@pytest.mark.parametrize("domain", DOMAINS)
def test_the_compiled_catalogue_is_current(fresh, domain):
    assert compiled(ROOT, domain) == compiled(fresh, domain) != {}, "Run `make messages`."


@pytest.mark.parametrize("domain", DOMAINS)
def test_translations_keep_their_placeholders(domain):
    # msgfmt checks only what xgettext takes for a format string, which leaves out the scripts' %(name)s.
    for key, chinese in compiled(ROOT, domain).items():
        english = key if isinstance(key, str) else key[0]
        wanted, kept = set(PLACEHOLDER.findall(english)), set(PLACEHOLDER.findall(chinese))
        assert kept == wanted if isinstance(key, str) else kept >= wanted, english


def test_the_theme_still_has_the_strings_that_we_translate_for_it():
    files = [*Path(unfold.__path__[0]).rglob("*.py"), *Path(unfold.__path__[0]).rglob("*.html")]
    theme = re.sub(r"[\s\"'\\]", "", "".join(file.read_text() for file in files))
    ours = subprocess.check_output(
        ["xgettext", "-k", "-kgettext_noop", "--from-code=UTF-8", "--no-wrap", "-o-", "theme_strings.py"],
        cwd=ROOT / "mozi_site",
        text=True,
    )
    strings = re.findall(r'^msgid "(.+)"$', ours, re.MULTILINE)
    assert strings and not [text for text in strings if re.sub(r"[\s\"'\\]", "", text) not in theme]


@pytest.mark.parametrize(
    ("chosen", "browser_asks", "is_chinese"),
    [("", "zh-CN,zh;q=0.9", True), ("", "en-GB", False), ("zh-hans", "en-GB", True), ("en", "zh-CN", False)],
)
def test_pages_follow_the_person_and_else_the_browser(site, client, chosen, browser_asks, is_chinese):
    client.force_login(PersonFactory(admin=True, language=chosen))
    words = {
        "/": "搜索对话",
        "/messages.js": r"\u7b49\u5f85\u4f60\u5ba1\u6279",  # 等待你审批
        "/control": "运行状况",
        "/admin/agents/agent/add/": "提示词",
        "/admin/agents/provider/": "输入以搜索",
        "/admin/agents/provider/add/": "硅基流动",
        "/admin/auth/group/add/": "可访问他人的记忆",
    }
    with translation.override("en"):  # a request leaves its language on in this thread
        for path, word in words.items():
            page = client.get(path, headers={"Accept-Language": browser_asks}, follow=True)
            assert page.status_code == 200 and (word in page.text) == is_chinese, path


@pytest.mark.parametrize(
    ("chosen", "browser_asks", "notice"),
    [
        ("", "zh-CN", "已达到 1 步的上限。回复“继续”，我就接着做。"),
        ("zh-hans", "en", "已达到 1 步的上限。回复“继续”，我就接着做。"),
        ("en", "zh-CN", "I reached the cap of 1 steps. Say “continue” to go on."),
    ],
)
def test_a_notice_follows_the_person_and_else_the_browser(site, model, chosen, browser_asks, notice):
    site.change_agent(max_steps=1)
    model.script(Say(calls=[Call("calculator", {"expression": "1+1"})]))
    li = site.user("li", language=chosen)
    li.http.headers["Accept-Language"] = browser_asks
    chat = li.chat()
    chat.send("count")
    assert chat.until()["text"] == notice


@pytest.mark.parametrize(
    ("word", "state"), [("同意", "approved"), ("总是同意", "approved"), ("拒绝", "denied")]
)
def test_the_answers_that_an_approval_offers_are_understood(site, model, word, state):
    model.script(Say(calls=[Call("write_file", {"path": "a.txt", "content": "a"})]), Say("好了"))
    chat = site.user("li", language="zh-hans").chat()
    chat.send("写个文件")
    chat.until("approval")
    assert f"“{word}”" in chat.texts("notice")[-1]
    assert chat.ask(word) == "好了"
    assert Approval.objects.get().state == state
