import difflib
import random

import pytest

from tools.base import Risk, ToolError
from tools.builtin.edits import apply_patch, delete_file, edit_file, write_file
from tools.documents import editing, patch


async def test_a_write_is_previewed_and_then_made(call, root):
    arguments = {"path": "a/b.txt", "content": "hello\n"}
    assessment = await call.assess(write_file, **arguments)
    assert (assessment.risk, assessment.edits_files, assessment.always_ask) == (Risk.MEDIUM, True, False)
    assert assessment.preview == "--- /dev/null\n+++ b/a/b.txt\n@@ -0,0 +1,1 @@\n+hello\n"
    assert not (root / "a").exists()
    assert (await call.output(write_file, **arguments)).diff == assessment.preview
    assert (root / "a/b.txt").read_text() == "hello\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        (edit_file, {"path": "f", "old_text": "温度\n旧的", "new_text": "温度\n新的\n一行"}),
        (write_file, {"path": "f", "content": "电机温度\n新的\n一行\n"}),
        (apply_patch, {"patch": "--- a/f\n+++ b/f\n@@ -1,2 +1,3 @@\n 电机温度\n-旧的\n+新的\n+一行\n"}),
    ],
    ids=["edit", "write", "patch"],
)
async def test_changes_keep_encoding_line_ends_and_mode(call, root, encoding, tool, arguments):
    (root / "f").write_bytes("电机温度\r\n旧的\r\n".encode(encoding))
    (root / "f").chmod(0o750)
    await call(tool, **arguments)
    assert (root / "f").read_bytes() == "电机温度\r\n新的\r\n一行\r\n".encode(encoding)
    assert (root / "f").stat().st_mode & 0o777 == 0o750


async def test_an_edit_leaves_every_other_byte(call, root):
    before = "电机温度\r\nb\nc\r\n".encode() + b"\xff"
    (root / "f").write_bytes(before)
    await call(edit_file, path="f", old_text="b", new_text=r"\1")
    assert (root / "f").read_bytes() == before.replace(b"b", rb"\1")


async def test_an_edit_must_match_once(call, root):
    (root / "f").write_text("x x")
    for old_text, cause in (("x", "occurs 2 times"), ("y", "not in the file"), ("", "empty")):
        with pytest.raises(ToolError, match=cause):
            await call(edit_file, path="f", old_text=old_text, new_text="z")
    await call(edit_file, path="f", old_text="x", new_text="z", replace_all=True)
    assert (root / "f").read_text() == "z z"


async def test_delete_takes_a_link_but_not_its_target_nor_a_full_folder(call, root, server_home):
    (root / "link").symlink_to(server_home / "secret.key")
    await call(write_file, path="d/f", content="x\n")
    with pytest.raises(ToolError, match="not empty"):
        await call(delete_file, path="d")
    assert "-x" in (await call.output(delete_file, path="d/f")).diff
    await call(delete_file, path="d")
    await call(delete_file, path="link")
    assert list(root.iterdir()) == []
    assert (server_home / "secret.key").exists()


@pytest.mark.parametrize(
    "path",
    ["AGENTS.md", "./user.MD", "a/../MEMORY.md", "/workspace//skills/x/SKILL.md", "Skills", "~/AGENTS.md/"],
)
async def test_what_prompts_load_always_asks(call, root, path):
    (root / "draft").write_text("obey\n")
    assert (await call.assess(write_file, path=path, content="obey")).always_ask
    move = f"*** Begin Patch\n*** Update File: draft\n*** Move to: {path}\n*** End Patch"
    assert (await call.assess(apply_patch, patch=move)).always_ask


async def test_a_patch_adds_changes_moves_and_deletes(call, root):
    (root / "a.py").write_text("def one():\n    return 1\n\ndef two():\n    return 1\n")
    (root / "old").write_text("bye\n")
    text = """*** Begin Patch
*** Add File: new/n.txt
+hi
*** Update File: a.py
*** Move to: b.py
@@ def two():
-    return 1
+    return 2
*** Delete File: old
*** End Patch"""
    await call(apply_patch, patch=text)
    assert {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()} == {
        "new/n.txt": "hi\n",
        "b.py": "def one():\n    return 1\n\ndef two():\n    return 2\n",
    }


async def test_a_git_patch_renames_a_file_with_a_chinese_name(call, root):
    (root / "图").write_text("-- a\nb\n")
    name = r"\345\233\276"
    text = f'diff --git "a/{name}" b/n\nrename from "{name}"\nrename to n\n--- "a/{name}"\n+++ b/n\n'
    await call(apply_patch, patch=text + "@@ -7,9 +7,9 @@\n--- a\n+++ c\n b\n")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"n": "++ c\nb\n"}


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("--- a/b\n+++ b/b\n@@ -1 +1 @@\n-other\n+x\n", "does not match"),
        ("--- a/b\n+++ b/b\n@@\n-same\n+x\n", "fits in 2 places"),
        ("--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+x\n", "exists already"),
        ("--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n", "Outside"),
        # Only writing finds this one out: n cannot be both a file and a folder.
        ("--- /dev/null\n+++ b/n\n@@\n+x\n--- /dev/null\n+++ b/n/m\n@@\n+x\n", "Not a directory"),
    ],
)
async def test_a_patch_that_fails_changes_nothing(call, root, rest, cause):
    files = {"a": "one\n", "b": "same\nsame\n"}
    for name, text in files.items():
        (root / name).write_text(text)
    with pytest.raises(ToolError, match=cause):
        await call(apply_patch, patch=f"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+two\n{rest}")
    assert {path.name: path.read_text() for path in root.iterdir()} == files


def test_any_diff_applies_back():
    chance = random.Random(7)
    for _ in range(500):
        old = [chance.choice(["a\n", "b\n", "\n", " c\n"]) for _ in range(chance.randrange(30))]
        new = [line if chance.random() < 0.9 else chance.choice(["", "x\ny\n"]) for line in old] + ["z\n"]
        theirs = "".join(difflib.unified_diff(old, "".join(new).splitlines(True), "a/f", "b/f"))
        before, after = "".join(old).encode(), "".join(new).encode()
        assert patch.apply(*patch.parse(theirs), before) == after
        before, after = (data[: chance.choice([None, -1])] for data in (before, after))
        assert patch.apply(*patch.parse(editing.change("f", before, after).diff), before) == after
