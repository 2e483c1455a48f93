from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from tools.documents import patch
from tools.documents.errors import DocumentError

HEADS = ["--- a/f\n+++ b/f\n@@", "*** Update File: f", "*** Add File: f", '--- "a/\\344\\"\n+++ "b/\\x"\n@@']
LINES = [
    *("@@", "@@ one", "@@ -1 +1 @@", "@@ -0,0 +1 @@", "@@ -9,0 +1 @@", f"@@ -{'9' * 5000} +1 @@"),
    *(" one", "-one", "-二", "+new", "+😀", "", "\\ No newline at end of file", "*** End of File"),
    *("--- /dev/null", "+++ /dev/null", "rename from f", "rename to g", "*** Move to: ", "```", "words"),
]


@settings(max_examples=300)
@given(
    st.sampled_from(HEADS),
    st.lists(st.sampled_from(LINES), max_size=6),
    st.sampled_from([b"", "one\n二\n".encode(), "one\r\n二".encode("utf-16"), b"one\n\xb6\xfe\n", b"\0\1\2"]),
)
def test_any_patch_applies_or_is_refused_in_words(head, lines, old):
    with suppress(DocumentError):
        for file in patch.parse("\n".join([head, *lines])):
            new = patch.apply(file, old)
            if not any(line.startswith(("+", "-", "\\")) for hunk in file.hunks for line in hunk.lines):
                assert new == old
