import pytest
from django.contrib.auth.models import Group

from memory.knowledge.passages import split
from memory.models import Document, Passage
from tests.memory.helpers import InGroup, collection, upload, use
from tests.support.factories import AgentFactory
from tests.support.waiting import eventually
from tests.tools.builtin import samples

MANUAL = samples.pdf("Safety first.", "E-204: let the motor cool.", "E-203: reseat the encoder cable.")


def search(chat, model, query):
    return use(chat, model, "knowledge_search", query=query)


def test_an_answer_names_the_document_and_page_of_the_current_edition(site, admin, li, model):
    collection(site, "manuals")
    assert upload(admin, "manuals", "arm.pdf", MANUAL) == "Ready: 3 passages"
    assert search(li.chat(), model, "E-203 怎么处理？").startswith("[arm.pdf, Page 3]\nE-203: reseat")
    assert "earlier edition is still in use" in upload(admin, "manuals", "arm.pdf", MANUAL[:60])
    assert "reseat" in search(li.chat(), model, "E-203")
    upload(admin, "manuals", "arm.pdf", samples.pdf("E-203: replace the encoder."))
    assert search(li.chat(), model, "E-203") == "[arm.pdf, Page 1]\nE-203: replace the encoder."
    eventually(lambda: Passage.objects.count() == 1)
    Document.objects.all().delete()
    assert search(li.chat(), model, "E-203") == "Nothing was found."
    eventually(lambda: not Passage.objects.exists())


def test_rights_decide_before_ranking_and_a_group_gets_only_what_is_open(site, admin, li, model):
    hr = site.user("hr", groups=["hr"])
    collection(site, "manuals")
    collection(site, "pay", ["hr"])
    collection(site, "elsewhere").agents.set([AgentFactory()])
    upload(
        admin, "pay", "薪资规定.md", "".join(f"# 薪资 {n}\n薪资 薪资 salary\n" for n in range(150)).encode()
    )
    upload(admin, "elsewhere", "other.txt", b"salary")
    upload(admin, "manuals", "faq.txt", b"For a salary question, ask your lead.")
    upload(admin, "manuals", "电机.txt", "固定电机的螺丝".encode())
    assert "薪资规定.md" in search(hr.chat(), model, "薪资")
    for chat in (li.chat(), InGroup(site, hr)):
        assert search(chat, model, "薪资规定 salary") == "[faq.txt]\nFor a salary question, ask your lead."
    assert li.http.get("/api/collections/pay/documents").status_code == 403
    assert li.http.post("/api/collections/manuals/documents", files={"file": ("a", b"a")}).status_code == 403
    Group.objects.get(name="hr").delete()
    assert search(li.chat(), model, "薪资") == "Nothing was found."


def test_a_file_that_cannot_be_read_says_why(site, admin, settings):
    collection(site, "manuals")
    for data, said in [
        (samples.pdf("", ""), "scanned"),
        (samples.pdf("x", encrypted=True), "encrypted"),
        (samples.picture(), "binary"),
        (b" \n", "no text"),
        (rb"{\rtf1\ansi\ansicpg936 \'d6\'dc\'b1\'a8}", "RTF"),
        (samples.pdf("text", ""), "may be scanned: 2"),
    ]:
        assert said in upload(admin, "manuals", "file.pdf", data)
    settings.MAX_UPLOAD_BYTES = 10
    response = admin.http.post("/api/collections/manuals/documents", files={"file": ("big.txt", b"x" * 11)})
    assert (response.status_code, "at most" in response.text) == (413, True)


@pytest.mark.parametrize(
    ("name", "data", "place", "text"),
    [
        ("a.docx", samples.word(), "周报", "| M1 | 61 |"),
        ("a.xlsx", samples.workbook(), "Sheet 温度", '"M1, left",61'),
        ("a.CSV", "电机,温度\r\n三号电机,61\r\n".encode("gb18030"), "", "电机,温度\n三号电机,61"),
        (
            "a.md",
            b"# Arm\n## Faults\nReset it.\n```\n# not a heading\n```",
            "Faults",
            "# Arm\n## Faults\nReset it.",
        ),
        (
            "a.html",
            b"<style>p{}</style><h2>Faults</h2><script>x()</script><p>A &amp; B",
            "Faults",
            "Faults\n\nA & B",
        ),
        ("a.md", b"Arm\n===\n\nFaults\n------\nReset it.", "Faults", "===\n\nFaults\n------\nReset it."),
        ("a.md", b"---\ntitle: Arm\n---\nReset it.", "", "Reset it."),
        ("a.txt", "Grüße".encode("utf-16"), "", "Grüße"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("a.") else "",
)
def test_each_kind_of_document_is_read(name, data, place, text):
    first = split(name, data)[0][0]
    assert first.place == place
    assert text in first.text


def test_each_passage_of_a_long_table_has_the_header_and_whole_rows():
    rows = [f"E-{n};motor {n};check the cable" for n in range(300)]
    pieces = split("codes.csv", "\n".join(["Fault codes;;", ";;", "code;part;action", *rows]).encode())[0]
    assert len(pieces) > 5
    assert all("code;part;action" in piece.text for piece in pieces)
    assert {line for piece in pieces for line in piece.text.split("\n")} == {
        "Fault codes;;",
        "code;part;action",
        *rows,
    }


@pytest.mark.parametrize(
    ("top", "header"),
    [
        (["Fault,Repair,", "code,part,action"], "Fault,Repair,\ncode,part,action\nE-"),
        ([",part,action", "E-x,12,wait"], ",part,action\nE-"),
    ],
)
def test_a_header_of_two_rows_is_repeated_whole(top, header):
    rows = [f"E-{n},motor {n},check the cable" for n in range(300)]
    last = split("codes.csv", "\n".join([*top, *rows]).encode())[0][-1]
    assert last.text.startswith(header)
    assert "E-x" not in last.text
