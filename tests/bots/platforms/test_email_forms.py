"""Mail as programs and servers really write it."""

import base64
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bots.platforms.email import PLATFORM
from bots.platforms.email.account import Account
from bots.platforms.email.mime import Mail
from bots.platforms.email.parse import UNVERIFIED, parse
from bots.platforms.email.smtp import compose
from bots.platforms.messages import File, Outgoing
from tools import runtime

ACCOUNT = Account(
    {field.name: field.default for field in PLATFORM.fields}
    | {"address": "Bot@acme.example", "authserv_id": "mx.acme.example, mta-*", "aliases": "help@acme.example"}
)
PASS = "Authentication-Results: mx.acme.example; dmarc=pass header.from=acme.example"
FROM, TO = "From: li@acme.example", "To: bot@acme.example"
OURS = f"In-Reply-To: <mozi.{'0' * 32}.{'1' * 16}@acme.example>"
WORDS = "请王喆检查三号电机的温度，下午给我结果。"  # 喆 is in GBK, and not in GB2312


def raw(*headers, body=b"hello"):
    return b"".join((h if isinstance(h, bytes) else h.encode()) + b"\r\n" for h in headers) + b"\r\n" + body


def read(*headers, body=b"hello"):
    return runtime.wait_for(parse(raw(*headers, body=body), True, {"validity": 1, "uid": 1}, ACCOUNT))


def word(text, label="gb2312"):
    return f"=?{label}?B?{base64.b64encode(text.encode('gbk')).decode()}?="


@pytest.mark.parametrize(
    ("content_type", "encoding", "body"),
    [
        ("text/plain; charset=utf-8", "8bit", WORDS.encode("utf-8-sig")),
        ('text/plain; charset="gb2312"', "base64", base64.encodebytes(WORDS.encode("gbk"))),
        ("text/plain; charset=GBK", "quoted-printable", quopri.encodestring(WORDS.encode("gbk"))),
        ("text/plain; charset=unknown-8bit", "8bit", WORDS.encode("gbk")),
        ("text/plain; charset=us-ascii", "8bit", WORDS.encode()),
        ("text/plain; charset=utf-8", "8bit", WORDS.encode("gbk")),
        ("text/plain", "8bit", WORDS.encode("gbk")),
        (
            "text/plain; charset=utf-8; format=flowed; delsp=yes",
            "8bit",
            f"{WORDS[:5]} \r\n{WORDS[5:]}".encode(),
        ),
        (
            "text/html; charset=gb2312",
            "8bit",
            f"<head><style>p{{}}</style></head><p>{WORDS}&nbsp;</p>".encode("gbk"),
        ),
        (
            "multipart/alternative; boundary=b",
            "8bit",
            f"--b\r\n\r\n \r\n--b\r\nContent-Type: text/html\r\n\r\n<div>{WORDS}</div>\r\n--b--".encode(),
        ),
        (
            "multipart/alternative; boundary=b",
            "8bit",
            f"--b\r\n\r\n{WORDS}\r\n--b\r\nContent-Type: text/html\r\n\r\n<b>{WORDS}</b>\r\n--b--".encode(),
        ),
    ],
)
def test_every_encoding_of_a_body_reads_the_same(content_type, encoding, body):
    headers = f"Content-Type: {content_type}", f"Content-Transfer-Encoding: {encoding}"
    assert read(PASS, FROM, TO, *headers, body=body).text == WORDS


@pytest.mark.parametrize(
    "written", [word(WORDS).encode(), word(WORDS, "GBK").encode(), WORDS.encode(), WORDS.encode("gbk")]
)
def test_every_encoding_of_a_header_reads_the_same(written):
    message = read(PASS, b"From: " + written + b" <Li@ACME.example>", TO, b"Subject: " + written, body=b"")
    assert (message.text, message.sender.name, message.sender.id) == (WORDS, WORDS, "li@acme.example")


@pytest.mark.parametrize(
    "header",
    [
        f'Content-Disposition: attachment; filename="{word("王喆.csv")}"',
        f'Content-Type: text/plain; name="{word("王")}\r\n {word("喆.csv")}"',
        "Content-Disposition: attachment; filename*=gb2312''%CD%F5%86%B4.csv",
        "Content-Disposition: attachment; filename*0*=utf-8''%E7%8E%8B;\r\n filename*1*=%E5%96%86.csv",
        'Content-Disposition: inline; filename="王喆.csv"',
    ],
)
def test_every_encoding_of_a_file_name_reads_the_same(header):
    body = f"--b\r\n\r\nsee\r\n--b\r\n{header}\r\n\r\na,b\r\n--b--".encode()
    mail = Mail(raw("Content-Type: multipart/mixed; boundary=b", body=body))
    assert (mail.text, [(file.name, file.data) for file in mail.files]) == ("see", [("王喆.csv", b"a,b")])


HISTORIES = {
    "Gmail": "On Fri, Jan 2, 2026 at 9:00 AM Mozi <\nbot@acme.example> wrote:\n\n> old\n>",
    "Gmail in Chinese": "Mozi <bot@acme.example> 于2026年1月2日周五 09:00写道：\n\n> old",
    "iPhone": "Sent from my iPhone\n\n> On Jan 2, 2026, at 09:00, Mozi wrote:\n> \n> old",
    "iPhone in Chinese": "发自我的iPhone\n\n> 在 2026年1月2日，09:00，Mozi 写道：\n> old",
    "Thunderbird": "-- \nLi, Robotics\n\nOn 1/2/26 09:00, Mozi wrote:\n> old",
    "Thunderbird, signed below": "On 1/2/26 09:00, Mozi wrote:\n> old\n\n-- \nLi, Robotics",
    "Outlook": "________________________________\nFrom: Mozi\nSent: Friday\nTo: Li\nSubject: Re: x\n\nold",
    "Outlook 2010": "-----Original Message-----\nFrom: Mozi\n\nold",
    "Outlook in Chinese": "获取 Outlook for iOS\n________\n发件人: Mozi\n发送时间: 2026年1月2日\n收件人: 李\n\nold",
    "QQ Mail": "------------------&nbsp;原始邮件&nbsp;------------------\n发件人: Mozi\n\nold",
    "NetEase": '在 2026-01-02 09:00:00，"Mozi" <bot@acme.example> 写道：\n\nold',
    "NetEase's app": "---- 回复的原邮件 ----\n| 发件人 | Mozi |\n| 日期 | 2026 |\nold",
    "Foxmail": "发件人： Mozi\n发送时间： 2026-01-02 09:00\n收件人： li\n主题： Re: x\nold",
}
HTML_HISTORIES = {
    "Gmail": "<div><div>On Fri, Jan 2, 2026 Mozi wrote:<br></div><blockquote>old</blockquote></div>",
    "Outlook": "<hr><div><b>From:</b> Mozi<br><b>Sent:</b> Friday<br><b>To:</b> Li</div><p>old</p>",
    "QQ Mail": "<div>------------------&nbsp;原始邮件&nbsp;------------------</div><div><b>发件人:</b> Mozi</div>old",
}


@pytest.mark.parametrize("program", HISTORIES)
def test_quoted_history_is_trimmed(program):
    message = read(PASS, FROM, TO, OURS, "Subject: Re: x", body=f"同意\n\n{HISTORIES[program]}".encode())
    assert (message.text, message.quote, message.thread) == ("同意", "", "1" * 16)


@pytest.mark.parametrize("program", HTML_HISTORIES)
def test_quoted_history_is_trimmed_from_html(program):
    body = f"<div>同意</div><br>{HTML_HISTORIES[program]}".encode()
    assert read(PASS, FROM, TO, OURS, "Content-Type: text/html; charset=utf-8", body=body).text == "同意"


@pytest.mark.parametrize(
    ("headers", "text"),
    [
        ([OURS], "On 1/2/26 09:00, Mozi wrote:\n> Which arm?\nThe left.\n> When?\nToday."),
        ([OURS], "From: the store\nto the lab, please."),
        (["Subject: Fwd: x", "References: <a@b>"], f"Summarise:\n\n{HISTORIES['Outlook']}"),
        ([], "Fix this:\n> make\n> error 2"),
    ],
)
def test_what_the_sender_meant_to_say_is_kept(headers, text):
    assert read(PASS, FROM, TO, *headers, body=text.encode()).text.endswith(text)


def test_history_that_the_bot_has_not_seen_is_a_quote():
    message = read(PASS, FROM, TO, "In-Reply-To: <a@b>", body=f"Is it so?\n\n{HISTORIES['Outlook']}".encode())
    assert message.text == "Is it so?" and message.quote.endswith("old")


@pytest.mark.parametrize(
    "results",
    [
        'mx.acme.example;\r\n dkim=pass header.i=@acme.example header.b="a/b";\r\n'
        " dmarc=pass (p=NONE) header.from=acme.example",
        "MX.acme.example; spf=pass(192.0.2.1) smtp.mailfrom=<li@acme.example>;"
        " dmarc=none(no record) header.from=acme.example",
        "mta-g0-7; spf=pass smtp.mail=li@acme.example; dkim=none",
        "mx.acme.example 1; dkim=pass (2048-bit key; unprotected) header.d=acme.example",
    ],
)
def test_real_servers_verdicts_are_understood(results):
    assert (
        read(f"Authentication-Results: {results}", FROM, "Cc: Help <help@acme.example>").sender.id
        == "li@acme.example"
    )


def verdict(results):
    return f"Authentication-Results: mx.acme.example; {results}"


@pytest.mark.parametrize(
    "headers",
    [
        [FROM, TO],
        [PASS.replace("mx.acme", "mx.evil"), FROM, TO],
        [verdict("spf=none"), PASS, FROM, TO],
        [verdict("dmarc=pass header.from=evil.example"), FROM, TO],
        [verdict("dkim=pass header.d=evil.example; spf=pass smtp.mailfrom=evil.example"), FROM, TO],
        [verdict("dkim=pass header.d=acme.example.evil.example"), FROM, TO],
        [verdict("dkim=fail header.d=acme.example; dkim=pass header.d=evil.example"), FROM, TO],
        [verdict("spf=pass smtp.mailfrom=eve@acme.example"), FROM, TO],
        [verdict("dkim=pass header.d=acme.example; dmarc=fail header.from=acme.example"), FROM, TO],
        [verdict("spf=fail (; dmarc=pass header.from=acme.example )"), FROM, TO],
        [verdict('spf=pass smtp.mailfrom="; dmarc=pass header.from=acme.example ;"@evil.example'), FROM, TO],
        [verdict('spf=pass (for "); dkim=pass header.d=acme.example; ("@evil.example)'), FROM, TO],
        [verdict("spf=none =?utf-8?q?=3B_dmarc=3Dpass_header.from=3Dacme.example?="), FROM, TO],
        [PASS, FROM, "From: eve@acme.example", TO],
        [PASS, "From: eve@acme.example, li@acme.example", TO],
        [PASS, 'From: "li@acme.example" <eve@evil.example>', TO],
        [PASS, FROM, "To: eve@evil.example"],  # a real mail of Li's, passed on
        [PASS, FROM, TO, "To: eve@evil.example"],
    ],
)
def test_an_unproved_sender_is_nobody(headers):
    message = read(*headers)
    assert message.ignore and message.sender.id == message.chat_id == UNVERIFIED and not message.text


def test_a_subject_or_a_file_name_cannot_add_a_header():
    hostile = "=?utf-8?q?x=0D=0ABcc:_eve@evil.example?="
    origin = read(PASS, FROM, TO, f"Subject: {word(hostile)}")
    written = compose(Outgoing(origin, "0" * 32, files=[File(hostile, b"x")]), ACCOUNT, "mozi")
    assert b"eve@evil" in written and b"\nBcc" not in written


@pytest.mark.parametrize(
    "header", ['Content-Type: text/plain; a="' + ";" * 50_000, "Subject: " + "x" * 300_000], ids=len
)
def test_enormous_headers_are_refused(header):
    assert "headers cannot be read" in read(PASS, FROM, TO, header).ignore


def test_a_large_mail_reads_like_a_small_one():
    message = read(
        PASS, FROM, TO, "Content-Type: text/html; charset=gb2312", body=f"<p>{WORDS}</p>".encode("gbk") * 4000
    )
    assert message.text == "\n\n".join([WORDS] * 4000)


def test_a_tangled_mail_is_explained():
    assert read(PASS, FROM, TO, "Content-Type: text/html", body=b"<div>" * 5000).problem


FRAGMENTS = st.lists(
    st.sampled_from(['"', "<", ">", "@", ",", ";", ":", "(", "=?gbk?B?", "?=", "*=", "''", "a", " ", "\xe5"])
)


@given(
    st.sampled_from(["From", "Cc", "Subject", "Content-Type", "Content-Disposition", "References"]),
    FRAGMENTS,
    st.binary(),
)
def test_no_mail_stops_the_reader(name, fragments, body):
    header = f"{name}: {''.join(fragments)}".encode("latin-1")
    assert read(PASS, header, *([] if name == "From" else [FROM]), TO, body=body).dumps()
