from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.skills import catalog, manifest
from agents.skills.manifest import Needs
from tests.support.skills import skill_text

GATED = Needs(systems=("linux",), programs=("jq",), variables=("TOKEN",))
JSON = '{"os": ["linux"], "requires": {"bins": ["jq"], "env": ["TOKEN"]}}'


def read(text):
    return manifest.read(text.encode(), "folder")


@pytest.mark.parametrize(
    "frontmatter",
    [
        *(
            f'metadata: {{"{key}": {JSON}}}'
            for key in ("openclaw", "clawdbot", "clawdis", "moltbot", "nanobot", "octobot")
        ),
        f"metadata: '{{\"nanobot\": {JSON}}}'",
        f"metadata:\n  openclaw: '{JSON}'",
        f'metadata:\n  {{\n    "openclaw":\n      {JSON},\n  }}',
        f'metadata: {{"clawdbot": {JSON}',
        f'metadata: {{"clawdbot": {JSON}}}}}',
        f'argument-hint: [a] [b]\nmetadata: {{"clawdbot":{JSON}}}',
        "metadata:\n\topenclaw:\n\t\tos: linux\n\t\trequires:\n\t\t\tbins: jq\n\t\t\tenv:\n\t\t\t- TOKEN",
        "metadata:\n  openclaw:\n    os: [linux]\n    requires: {bins: [jq]}\n    envVars:\n"
        "      - {name: TOKEN, required: true}\n      - {name: EXTRA, required: false}",
        "eligibility:\n  os: [linux]\n  binaries: [jq]\n  envVars: [TOKEN]",
        "eligibility:\n  os: [linux]\n  binaries: [jq]\n  env: [TOKEN]",
        "os: [linux]\nbinaries: [jq]\nenvVars: [TOKEN]",
    ],
)
def test_every_dialect_gives_the_same_needs(frontmatter):
    assert read(skill_text("x", extra=frontmatter)).needs == GATED


@pytest.mark.parametrize(
    "description",
    [
        "Use when: asked",
        "`code` first",
        ", odd",
        "[beta] Charts",
        "Fixes issue #12",
        "no",
        "用于：周报",
        '"Quoted" start',
    ],
)
def test_a_description_is_read_as_it_was_typed(description):
    found = read(skill_text("x", description, extra="always: true\npriority: 7"))
    assert (found.name, found.description, found.always, found.priority) == ("x", description, True, 7)


@pytest.mark.parametrize(
    "description", [">\n  Two\n  lines", "|-\n  Two\n  lines", "\n  Two\n  lines", "'Two lines'"]
)
def test_descriptions_over_several_lines(description):
    assert read(skill_text("x", description)).description == "Two lines"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030"])
def test_encodings_and_line_ends(encoding):
    text = skill_text("周报", "整理本周的工作并写成周报", "先收集事实，再按项目分组。")
    assert manifest.read(text.replace("\n", "\r\n").encode(encoding), "folder") == read(text)
    assert read(text).name == "周报" and not read(text).warnings


def test_without_frontmatter_the_folder_and_the_first_words_stand_in():
    found = read("# Motors\n\nChecks a motor.\n\n---\n\nMore.")
    assert (found.name, found.description, found.problem) == ("folder", "Checks a motor.", "")
    assert found.warnings and found.body.endswith("More.")


@pytest.mark.parametrize(
    "text",
    [
        skill_text("x", "a: b"),
        skill_text("x", "long " * 300),
        skill_text("x", extra="priority: high"),
        "---\nname: x\ndescription: y\n\nBody",
    ],
)
def test_a_flaw_is_a_warning(text):
    assert read(text).warnings and read(text).body and not read(text).problem


@pytest.mark.parametrize(
    "text", ["", "\0\0\0binary\0\1\2" * 50, "x" * 600_000, skill_text("x", extra="enabled: false")], ids=len
)
def test_an_unusable_skill_says_why(text):
    assert read(text).problem


PIECES = [
    "---\n",
    "name: ",
    "description: ",
    "metadata: ",
    "requires: ",
    "env: ",
    "always: ",
    "\n",
    "  ",
    "- ",
]
PIECES += [
    "{",
    "}",
    "[" * 600,
    "]",
    '"',
    "&a ",
    "*a ",
    "\\ud83e",
    "\\U99999999",
    "!!python/name:os.system ",
    "? ",
    "电",
    "\x1b",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_text_gives_a_skill_that_can_be_stored(pieces):
    found = read("---\n" + "".join(pieces) + "\n---\nBody")
    assert found.name and f"{found.name}{found.description}".encode()


def test_the_built_in_skills_are_flawless():
    files = list(Path(catalog.__file__).with_name("builtin").glob("*/SKILL.md"))
    assert len(files) == 8
    for file in files:
        found = manifest.read(file.read_bytes(), "")
        assert (found.name, found.warnings, found.problem) == (file.parent.name, (), "")
