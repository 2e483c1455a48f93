"""How a conversation looks. Everything becomes a string for the terminal here, and nowhere else."""

import io
import json

from django.utils.translation import gettext as _
from markdown_it import MarkdownIt
from rich import box
from rich.console import Console, Group, RenderableType
from rich.markdown import Markdown
from rich.panel import Panel
from rich.segment import Segment, Segments
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from bots.terminal.client import Json
from bots.terminal.follower import calls_in
from bots.terminal.text import call_line, harmless, result_lines
from bots.terminal.themes import THEMES

RESULT_LINES = 4
# With HTML on, rich would drop whatever looks like a tag, such as the T of List<T>.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def finished_blocks(text: str) -> str:
    """The start of a growing text, as far as nothing that follows can change how it looks."""
    lines = text.split("\n")[:-1]
    tokens = _PARSER.parse(harmless("\n".join(lines)))
    starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
    return "".join(f"{line}\n" for line in lines[: starts[-1]]) if starts else ""


class Painter:
    def __init__(self, theme: str, terminal: Console) -> None:
        self.look, self._terminal = THEMES[theme], terminal

    def paint(self, *things: RenderableType) -> str:
        accent = self.look.accent
        console = Console(
            file=(output := io.StringIO()),
            width=self._terminal.width,
            force_terminal=True,
            color_system=self._terminal.color_system,  # type: ignore[arg-type]
            no_color=self._terminal.no_color or not self.look.colour,
            theme=Theme({"accent": accent, "markdown.code": f"bold {accent}", "markdown.code_block": "none"}),
        )
        # Once more after parsing, because Markdown can spell a control as an entity.
        console.print(Segments(Segment(harmless(s.text), s.style) for s in console.render(Group(*things))))
        return output.getvalue()

    def line(self, text: str, style: str = "dim") -> str:
        return self.paint(Text(harmless(text), style))

    def markdown(self, text: str, style: str = "none") -> str:
        if not text.strip():
            return ""
        shown = Markdown("", code_theme=self.look.code, hyperlinks=False, style=style)
        shown.parsed = _PARSER.parse(harmless(text))
        return self.paint(shown).lstrip("\n") + "\n"

    def request(self, text: str) -> str:
        return self.paint(Text.assemble(("› ", "bold accent"), (harmless(text), "bold"))) + "\n"

    def calls(self, message: Json) -> str:
        lines = (Text.assemble(("● ", "accent"), call_line(call)) for call in calls_in(message))
        return "".join(self._clipped(line) for line in lines)

    def result(self, message: Json) -> str:
        style = "red" if any(part.get("is_error") for part in message["parts"]) else "dim"
        lines = result_lines(message["text"], RESULT_LINES)
        return "".join(self._clipped(Text(f"  │ {line}", style)) for line in lines) + "\n"

    def _clipped(self, line: Text) -> str:
        line.truncate(self._terminal.width, overflow="ellipsis")
        return self.paint(line)

    def approval(self, approval: Json) -> str:
        """All that is being approved, with nothing cut."""
        things: list[RenderableType] = []
        added = {line[1:] for line in approval["preview"].split("\n")}
        for name, value in approval["arguments"].items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if "\n" not in text or not added.issuperset(text.splitlines()):  # else the diff has it
                things.append(Text.assemble((harmless(f"{name}: "), "dim"), harmless(text), overflow="fold"))
        if preview := harmless(approval["preview"]).rstrip("\n"):
            things += [Text(), Syntax(preview, "diff", theme=self.look.code, word_wrap=True)]
        title = Text(harmless(_("Approval %(id)d: %(tool)s") % approval))
        return self.paint(
            Panel(Group(*things), box.ROUNDED, title=title, title_align="left", border_style="yellow")
        )


def approval_choices(approval: Json) -> str:
    if approval["can_remember"]:
        return _("Allow %(tool)s? y: yes, n: no, a: always in this conversation") % approval
    return _("Allow %(tool)s? y: yes, n: no") % approval


def read_choice(typed: str) -> dict[str, bool] | None:
    """The arguments of Client.decide."""
    word = typed.strip().lower()
    if word in ("y", "yes", "a", "always", "n", "no"):
        return {"approve": word[0] != "n", "remember": word[0] == "a"}
    return None
