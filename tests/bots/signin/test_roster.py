import csv
import io

import openpyxl
import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError, call_command
from playwright.sync_api import expect

from agents.errors import Refused
from agents.models import Person
from bots.signin import roster, sheet
from tests.support.factories import PASSWORD, PersonFactory, group

CHINESE = "工号,姓名,邮箱,部门,时区,语言\r\n1001,李雷,li@acme.test,研发、测试,asia/shanghai,中文\r\n"
CHINESE += "1002,王芳,,研发,,\r\n"
EXPECTED = [
    ("1001", "李雷", "li@acme.test", "Asia/Shanghai", "zh-hans", ["测试", "研发"]),
    ("1002", "王芳", "", "", "", ["研发"]),
]


def workbook(*sheets):
    book, output = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        page = book.create_sheet()
        for row in rows:
            page.append([int(cell) if cell.isdecimal() else cell for cell in row])
    book.save(output)
    return output.getvalue()


TABLE = [line.split(",") for line in CHINESE.split()]
FILES = {
    "Chinese Excel": CHINESE.encode("gbk"),
    "Unicode text": CHINESE.replace(",", "\t").encode("utf-16"),
    "title and total": f"员工名单;;\n\n{CHINESE.replace(',', ';')};;\n合计;2\n".encode("utf-8-sig"),
    "English": f"User Name*, Full name, E-mail, Groups, Time zone, Language\n{CHINESE.partition(chr(10))[2]}".encode(),
    "workbook": workbook([["填写说明"]], [["员工名单"], [], *TABLE]),
}


def add(text, admin=None):
    return roster.carry_out(sheet.read(text.encode()).rows, admin, invite=False)[0]


def stored():
    return [
        (p.username, p.name, p.email, p.time_zone, p.language, sorted(g.name for g in p.groups.all()))
        for p in Person.objects.filter(username__startswith="100").order_by("pk")
    ]


@pytest.mark.parametrize("name", FILES)
def test_a_list_reads_alike_however_it_was_saved(transactional_db, tmp_path, capsys, name):
    (file := tmp_path / "people").write_bytes(FILES[name])
    call_command("people", "add", str(file), "--dry-run")
    assert "2 new" in capsys.readouterr().out and stored() == []
    call_command("people", "add", str(file))
    call_command("people", "add", str(file), "--invite")
    output = capsys.readouterr().out
    assert stored() == EXPECTED and "2 unchanged" in output and "/invitation/" not in output


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("姓名\n李雷".encode(), "No header"),
        (b"username\n", "nobody"),
        (b"username,login\na,b", "mean the same"),
        (b"username\nli\nLI", "Row 3: LI is also in row 2"),
        (b"username,email\nli,\nwang,not an address", "Row 3: email"),
        (b"username,name\nli,Li\n,Wang", "Row 3: username"),
        (b"username\nli\n#N/A", "Row 3: username"),
        (b"username,name\nli,\x1b[32mLi", "damaged"),
        (b"username,groups\nli,a,b", "more cells"),
        (b'username,name\nli,"Li\nwang,Wang\n', "cannot be read"),
        (b"username\n1.10105E+17", "Excel has rounded"),
        (b"PK\x03\x04broken", "cannot be read"),
        (workbook(TABLE, TABLE), "Several sheets"),
        (b"username\n" + b"a\n" * 5001, "up to 5000"),
        (b"a" * (sheet.MAX_BYTES + 1), "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_list_names_its_cause_and_adds_nobody(transactional_db, tmp_path, data, cause):
    (file := tmp_path / "people").write_bytes(data)
    with pytest.raises(CommandError, match=cause):
        call_command("people", "add", str(file))
    assert not Person.objects.exists()


def test_a_list_obeys_the_rights_of_whoever_brings_it(staff):
    hr, li = Person.objects.get(username="hr"), PersonFactory(username="li", name="Li", groups=["old"])
    group("readers").permissions.add(Permission.objects.get(codename="view_conversation"))
    for text, cause in [
        ("username,groups\nnew,Readers", "permissions that you lack"),
        ("username,email\nroot,x@acme.test", "may not change"),
        ("username,department\nnew,Admin", "also a role"),
    ]:
        with pytest.raises(Refused, match=cause):
            add(text, hr)
    add("username,name,groups,password,superuser\nLI,,lab,hunter2,yes\nchen,,auditor,hunter2,yes", hr)
    li, chen = Person.objects.get(pk=li.pk), Person.objects.get(username="chen")
    assert (li.name, li.groups.count(), li.check_password(PASSWORD), li.is_staff) == ("Li", 2, True, False)
    assert chen.is_staff and not (chen.is_superuser or chen.has_usable_password())


def test_an_admin_previews_a_file_and_a_newcomer_follows_their_link(site, log_in, page):
    log_in(site.user("root", admin=True), "/admin/bots/invitation/")
    page.get_by_role("link", name="Add people from a file").first.click()
    page.set_input_files(
        "[name=file]", {"name": "名单.csv", "mimeType": "text/csv", "buffer": FILES["Chinese Excel"]}
    )
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".mozi-table")).to_contain_text("李雷")
    assert stored() == []
    page.get_by_role("button", name="Add these people").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    first, _second = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert stored() == EXPECTED
    page.context.clear_cookies()
    page.goto(first["link"])
    for name in ("new_password1", "new_password2"):
        page.fill(f"[name={name}]", PASSWORD)
    page.get_by_role("button", name="Set the password").click()
    expect(page.locator("#welcome")).to_contain_text("李雷")
