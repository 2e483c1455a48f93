import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bots.formatting.blocks import MARKDOWN, PLAIN, Block, Style, parse, written
from bots.formatting.split import split


def weigh(block):
    return len(block.written.encode()) + 2


def messages(markdown, size, style=MARKDOWN, tables=3):
    return [written(blocks) for blocks in split(parse(markdown, style), size, weigh, tables)]


words = st.text(st.sampled_from("好电机ab。， é😀"), min_size=1, max_size=300).map(lambda text: f"x{text}x")
cells = st.text(st.sampled_from("好ab"), min_size=1, max_size=12)
blocks = st.one_of(
    words.map(lambda text: Block("text", text)),
    st.lists(words, min_size=1, max_size=6).map(lambda lines: Block("code", "\n".join(lines), "py")),
    st.lists(st.lists(cells, min_size=2, max_size=2), min_size=2, max_size=20).map(
        lambda r: Block("table", rows=r)
    ),
)


def content(parsed):
    return "".join(
        "".join(map("".join, block.rows[1:])) if block.rows else "".join(block.text.split())
        for block in parsed
    )


@given(st.lists(blocks, max_size=8), st.integers(200, 1500))
def test_every_message_fits_and_together_they_hold_everything_in_order(original, size):
    parts = messages(written(original), size)
    assert all(len(part.encode()) <= size for part in parts)
    again = [block for part in parts for block in parse(part, MARKDOWN)]
    assert content(b for b in again if b.kind != "text") == content(b for b in original if b.kind != "text")
    assert "".join(b.text for b in again if b.kind == "text").count("好") == sum(
        b.text.count("好") for b in original if b.kind == "text"
    )
    assert all(sum(b.kind == "table" for b in parse(part, MARKDOWN)) <= 3 for part in parts)


@given(
    st.text(st.sampled_from("![]()<>`|-*#\n @atl:/=x"), max_size=80),
    st.sampled_from([MARKDOWN, PLAIN, Style(code=False)]),
)
def test_no_input_breaks_the_formatter(markdown, style):
    assert all(0 < len(part.encode()) <= 60 for part in messages(markdown, 60, style))


def test_seven_hundred_chinese_characters_are_split_by_bytes():
    parts = messages("好" * 700, 2048, PLAIN)
    assert "".join(parts) == "好" * 700 and [len(part) for part in parts] == [682, 18]


@pytest.mark.parametrize("character", ["👨‍👩‍👧", "🇨🇳", "e\u0301", "👍🏽", "❤️"])
def test_what_reads_as_one_character_is_not_split(character):
    for size in range(60, 80):
        assert {part.replace(character, "") for part in messages(character * 40, size)} == {""}


def test_code_keeps_its_fence_language_and_lines():
    lines = [f"    call({n})  # ``` inside" for n in range(30)]
    parts = [
        parse(part, MARKDOWN)
        for part in messages("1. Run:\n\n   ````py\n   " + "\n   ".join(lines) + "\n   ````", 200)
    ]
    code = [block for blocks in parts for block in blocks if block.kind == "code"]
    assert {block.language for block in code} == {"py"} and "\n".join(b.text for b in code).split(
        "\n"
    ) == lines


def test_plain_text_keeps_links_lists_and_names():
    markdown = (
        "# Title\n\n**Bold** [docs](https://x.example) `a*b` __init__\n\n1. one\n   - two\n\n```\nx = 1\n```"
    )
    assert (
        written(parse(markdown, PLAIN))
        == "Title\n\nBold docs (https://x.example) a*b __init__\n\n1. one\n  • two\n\nx = 1"
    )


@pytest.mark.parametrize(
    "markdown",
    [
        "![a](https://x.example/?s=1)",
        "!![a](https://x.example/?s=1)",
        "![a]`x`\n\n[a]: https://x.example",
        "![a][r]\n\n[r]: https://x.example",
        "| h |\n|---|\n| ![a](https://x.example) |",
        '<IMG src="https://x.example">',
    ],
)
def test_a_remote_picture_is_never_loaded(markdown):
    assert "<img" not in MarkdownIt().enable("table").render(written(parse(markdown, MARKDOWN))).lower()


def test_ordinary_text_and_code_are_left_alone():
    markdown = (
        "Write to li@all.example, or use `vec![1]` and @allow.\n\n```rust\nlet v = vec![1]; // @all\n```"
    )
    assert written(parse(markdown, MARKDOWN)) == markdown
