"""Manuals and log files: a technician on WeCom and DingTalk, with real documents and the real sandbox."""

import io
import json

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from agents.models import Conversation, Turn
from memory.models import Collection, Document, Edition
from mozi_site.apply import apply
from tests.bots.platforms.conftest import add_bot, emulate, short_pauses  # noqa: F401
from tests.support.emulator import Call, Say
from tests.support.factories import group
from tests.support.platforms.dingtalk import DingTalk
from tests.support.platforms.wecom import WeCom
from tests.support.waiting import eventually
from tests.tools.builtin import samples
from tests.tools.builtin.test_shell import Sleepers

MANUAL = samples.pdf("Safety first.", "E-204: let the motor cool.", "E-203: reseat the encoder cable.")
SALARIES = "# 薪资等级\n五级工程师的月薪是 42000 元。".encode("gb18030")
LOG = "时间,电机,温度\r\n9:00,1 号,61\r\n9:00,3 号,78\r\n9:05,1 号,62\r\n9:05,3 号,83\r\n".encode("gb18030")
PLOT = """python - <<'END'
import pandas
log = pandas.read_csv("attachments/电机日志.csv", encoding="gb18030").query({chosen!r})
log.pivot(index="时间", columns="电机", values="温度").plot(title="电机温度").figure.savefig("温度.png")
log.to_excel("温度.xlsx", index=False)
END"""


@pytest.fixture
def wecom(add_bot):  # noqa: F811
    return add_bot(WeCom)


@pytest.fixture
def dingtalk(site, add_bot):  # noqa: F811
    site.allow("bash")
    return add_bot(DingTalk)


@pytest.fixture
def upload(site, client):
    """Uploads in the admin, and returns the list of documents once nothing is being indexed."""
    group("hr")
    manuals, salaries = {"name": "manuals", "everyone": True}, {"name": "salaries", "groups": ["hr"]}
    apply({"collections": [entry | {"agents": ["mozi"]} for entry in (manuals, salaries)]})
    client.force_login(site.user("root", admin=True).person)

    def into(collection, name, data):
        form = {"collection": Collection.objects.get(name=collection).pk}
        answer = client.post(
            "/admin/memory/document/add/", form | {"uploads": SimpleUploadedFile(name, data)}
        )
        assert answer.status_code == 302
        eventually(lambda: not Edition.objects.filter(state="indexing").exists())
        return client.get("/admin/memory/document/").text

    return into


def idle():
    eventually(lambda: not Turn.objects.filter(active=True).exists())


def looked_up(platform, model, question, **where):
    """The answer of a model that searches for the question, and passes on what it finds."""
    model.respond = lambda request: (
        Say(request.tool_results[0])
        if request.tool_results
        else Say(calls=[Call("knowledge_search", {"query": question})])
    )
    answer = platform.ask(question, **where)
    idle()
    assert "knowledge_search" in model.requests[-1].tool_names
    return answer


def test_answers_cite_the_current_manual_and_salaries_stay_with_hr(upload, wecom, model):
    assert "Ready: 3 passages" in upload("manuals", "维修手册.pdf", MANUAL)
    assert "Ready: 1 passage" in upload("salaries", "薪资规定.md", SALARIES)
    assert "[维修手册.pdf, Page 3]\nE-203: reseat" in looked_up(wecom, model, "E-203 怎么处理？")

    assert "Nothing was found." in looked_up(wecom, model, "工程师的薪资是多少？")
    wecom.ask("hi", sender="wang")
    idle()
    Conversation.objects.latest("created_at").person.groups.add(group("hr"))
    assert "Nothing was found." in looked_up(wecom, model, "工程师的薪资是多少？", sender="wang", group="lab")
    assert "Page 3" in looked_up(wecom, model, "E-203", sender="wang", group="lab")
    everything = json.dumps([request.body for request in model.requests], ensure_ascii=False)
    assert not any(secret in everything for secret in ("薪资规定", "薪资等级", "42000", "salaries"))
    assert "42000" in looked_up(wecom, model, "工程师的薪资是多少？", sender="wang")

    assert "scanned" in upload("manuals", "扫描件.pdf", samples.pdf(""))
    upload("manuals", "维修手册.pdf", samples.pdf("E-203: replace the encoder."))
    answer = looked_up(wecom, model, "E-203 怎么处理？")
    assert "[维修手册.pdf, Page 1]\nE-203: replace" in answer and "reseat" not in answer
    assert Document.objects.filter(name="维修手册.pdf").count() == 1


def plot(chosen):
    sending = [Call("send_file", {"path": name}) for name in ("温度.png", "温度.xlsx")]
    return [Say(calls=[Call("bash", {"command": PLOT.format(chosen=chosen)})]), Say(calls=sending)]


def temperatures_sent(platform):
    chart, sheet = [shown for shown in platform.shown if shown.file][-2:]
    assert chart.is_image and Image.open(io.BytesIO(chart.file[1])).format == "PNG"
    assert (sheet.chat, sheet.file[0]) == ("li", "温度.xlsx")
    return [cell.value for cell in openpyxl.load_workbook(io.BytesIO(sheet.file[1])).active["C"]]


def test_a_log_is_plotted_in_the_senders_own_sandbox_and_the_work_is_steered(dingtalk, model, home):
    dingtalk.ask("", file=("王的工资.csv", b"a,b\n"), sender="wang")
    dingtalk.ask("", file=("电机日志.csv", LOG))
    idle()
    every_csv = f"find /workspace /tmp /home {home} -name '*.csv' -not -path '*/site-packages/*'"
    look = [
        Call("read_file", {"path": "attachments/电机日志.csv"}),
        Call("bash", {"command": f"{every_csv} 2>/dev/null; true"}),
    ]
    model.script(Say(calls=look), *plot("温度 > 0"), Say("画好了"))
    dingtalk.say("画出电机温度")
    dingtalk.wait_for("画好了")
    idle()
    read, seen = model.requests[-3].tool_results
    assert "9:05,3 号,83" in read and seen == "/workspace/attachments/电机日志.csv"
    assert model.requests[-2].tool_results == ["(no output)"]  # no glyph is missing
    assert temperatures_sent(dingtalk) == ["温度", 61, 78, 62, 83]

    wait = Call("bash", {"command": "touch started; until [ -e go ]; do sleep 0.05; done"})
    model.script(Say(calls=[wait]), *plot("电机 == '3 号'"), Say("只有 3 号"))
    turns = Turn.objects.count()
    dingtalk.say("再画一次")
    [started] = eventually(lambda: list(home.rglob("started")))
    dingtalk.say("只看 3 号电机")
    eventually(Conversation.objects.filter(messages__text="只看 3 号电机").exists)
    started.with_name("go").touch()
    dingtalk.wait_for("只有 3 号")
    assert "只看 3 号电机" in model.requests[-3].last_user_text
    assert Turn.objects.count() == turns + 1
    assert temperatures_sent(dingtalk) == ["温度", 78, 83]


def test_stop_ends_the_work_and_its_processes(dingtalk, model):
    sleepers = Sleepers()
    model.script(Say(calls=[Call("bash", {"command": sleepers.command})]))
    dingtalk.say("分析全部日志")
    eventually(lambda: sleepers.count() == 3)
    assert "已停止" in dingtalk.ask("停止")
    eventually(lambda: sleepers.count() == 0)
    idle()
    assert (Turn.objects.get().state, len(model.requests)) == ("cancelled", 1)


def test_an_unsupported_or_oversized_file_is_explained(dingtalk, model, settings):
    settings.MAX_UPLOAD_BYTES = 20_000
    answer = dingtalk.ask("", file=("全部日志.csv", LOG * 1000))
    assert "全部日志.csv" in answer and "at most 19.5" in answer and not model.requests
    model.script(Say(calls=[Call("read_file", {"path": "attachments/固件.bin"})]), Say("读不了"))
    dingtalk.ask("", file=("固件.bin", bytes(range(256))))
    assert "binary" in model.requests[-1].tool_results[0]
