import asyncio
import io
import json
import os
import re
import signal

import pytest
from PIL import Image

from tests.tools.builtin import samples
from tools.base import ToolError
from tools.builtin.files import glob, grep, list_directory, read_file, send_file
from tools.documents import reader
from tools.sandbox.isolated import _idle, isolated

TABLE = "时间,电机温度\n08:00,61\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
async def test_text_reads_and_is_found_the_same_however_it_was_saved(call, root, encoding, line_end):
    (root / "t.csv").write_bytes(TABLE.replace("\n", line_end).encode(encoding))
    assert await call(read_file, path="t.csv") == TABLE
    assert await call(grep, pattern="温度$") == "t.csv:1:时间,电机温度"


async def test_chinese_is_recognised_after_a_long_run_of_ascii(call, root):
    (root / "t.csv").write_bytes(("1,2\n" * 90_000 + "3,电机过热\n").encode("gbk"))
    assert await call(read_file, path="t.csv", offset=90_001) == "3,电机过热\n"


async def test_a_stray_byte_spoils_only_itself(call, root):
    (root / "serial.log").write_bytes("\x1b[31m电机温度过高\n".encode() * 3 + b"\xff\0\n")
    assert await call(read_file, path="serial.log") == "\x1b[31m电机温度过高\n" * 3 + "\ufffd\ufffd\n"


async def test_following_the_pages_gives_the_whole_file(call, root):
    content = "".join(f"line {n}\n" for n in range(5000)) + "x" * 60_000 + "\nend\n"
    (root / "big.txt").write_text(content)
    gathered, window = "", {}
    while True:
        page = await call(read_file, path="big.txt", **window)
        assert len(page) < 25_000
        if not (footer := re.search(r"\n\[Line.*\]$", page)):
            break
        window = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", footer[0])}
        gathered += page[: footer.start()] + ("" if "column" in window else "\n")
    assert gathered + page == content


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (samples.pdf("First", "", "Third"), "[Page 1]\nFirst\n\n[Page 2]\n(no text)\n\n[Page 3]\nThird"),
        (samples.word(), "# 周报\n\nPart E_203 is late.\n\n| 电机 | 温度 |\n| --- | --- |\n| M1 | 61 |"),
        (
            samples.workbook(),
            '[Sheet 温度]\n日期,电机,温度\n2026-03-01,"M1, left",61\n\n'
            "[Sheet Notes]\n0.3,007,4111111111111111",
        ),
    ],
    ids=["pdf", "docx", "xlsx"],
)
async def test_a_document_reads_as_text_whatever_its_name(call, root, data, text):
    (root / "upload.bin").write_bytes(data)
    assert await call(read_file, path="upload.bin") == text


@pytest.mark.parametrize("cell", ["=C2*2", "#DIV/0!"])
async def test_a_cell_without_a_value_is_pointed_out(call, root, cell):
    (root / "t.xlsx").write_bytes(samples.workbook(C3=cell))
    assert "no stored result" in await call(read_file, path="t.xlsx")


async def test_the_reader_numbers_pages():
    pages = await isolated(reader.parse, samples.pdf("One", "Two"))
    assert [(page.number, page.text) for page in pages] == [(1, "One"), (2, "Two")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (samples.picture("PDF"), "scanned"),
        (samples.pdf("Hidden", encrypted=True), "encrypted"),
        (samples.word()[:900], "damaged"),
        (samples.workbook(XFD1048576="far"), "too large|too much memory"),
        (b"\x7fELF\2\1\1\0\0\0\0\0" * 20, "binary"),
        (samples.picture()[:50], "not a picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_unreadable_file_names_the_cause(call, root, data, cause):
    (root / "file").write_bytes(data)
    with pytest.raises(ToolError, match=cause):
        await call(read_file, path="file")


async def test_odd_paths_are_short_errors(call, root):
    os.mkfifo(root / "pipe")
    (root / "huge").touch()
    os.truncate(root / "huge", 2**31)
    causes = {"gone.txt": "No such file", ".": "Is a directory", "pipe": "special", "huge": "Too large"}
    for path, cause in (causes | {"a\0b": "valid path", "x" * 5000: "too long"}).items():
        with pytest.raises(ToolError, match=cause) as error:
            await call(read_file, path=path)
        assert len(str(error.value)) < 300


async def test_a_large_picture_is_shrunk_for_the_model(call, root):
    (root / "photo.bmp").write_bytes(samples.picture("BMP", (3000, 300)))
    [file] = (await call.output(read_file, path="photo.bmp")).files
    assert (file.name, file.for_person) == ("photo.png", False)
    assert Image.open(io.BytesIO(file.data)).size == (2000, 200)


async def test_send_file_gives_the_person_the_bytes(call, root):
    (root / "图.png").write_bytes(samples.picture())
    [file] = (await call.output(send_file, path="/workspace/图.png")).files
    assert (file.name, file.data, file.for_person) == ("图.png", samples.picture(), True)


async def test_listing_and_finding(call, root):
    for name in ("src/a.c", "src/deep/b.H", "data.CSV", "node_modules/x.c", os.fsdecode(b"\xff.txt")):
        await asyncio.to_thread((root / name).parent.mkdir, parents=True, exist_ok=True)
        (root / name).write_text("one\ntwo\nthree\n")
    assert re.fullmatch(r"a\.c \(14 bytes, .+\)\ndeep/", await call(list_directory, path="src"))
    assert await call(glob, pattern="*.csv") == "data.CSV"
    assert await call(glob, pattern="**/*.{c,h}") == "src/a.c\nsrc/deep/b.H"
    assert await call(glob, pattern="deep/*", path="src") == "src/deep/b.H"
    assert await call(glob, pattern="node_modules/*") == "node_modules/x.c"
    found = await call(grep, pattern="TWO", glob="*.c", ignore_case=True, around=1)
    assert found == "src/a.c-1-one\nsrc/a.c:2:two\nsrc/a.c-3-three"
    json.dumps([await call(list_directory), await call(grep, pattern="one")], ensure_ascii=False).encode()


async def test_grep_is_bounded_and_explains_a_bad_pattern(call, root):
    (root / "many").write_text(("x" * 5000 + "needle\n") * 1000)
    lines = (await call(grep, pattern="needle")).split("\n")
    assert (len(lines), lines[-1]) == (201, "[There is more. Narrow the search.]")
    assert all("needle" in line and len(line) < 450 for line in lines[:-1])
    with pytest.raises(ToolError, match="regular expression"):
        await call(grep, pattern="(")


async def test_cancelling_kills_an_endless_search(call, root):
    (root / "a").write_text("a" * 60 + "!")
    await call(grep, pattern="warm")
    worker = _idle[-1]  # the one that is taken next
    search = asyncio.create_task(call(grep, pattern="(a|aa)+$"))
    while worker in _idle:
        await asyncio.sleep(0.01)
    search.cancel()
    await asyncio.wait([search])
    assert worker.process.wait(30) == -signal.SIGKILL
    assert await call(grep, pattern="!") == f"a:1:{'a' * 60}!"
