"""Turns a conversation's updates into what is printed for good, and the unfinished text below it."""

from django.utils.translation import gettext as _

from bots.terminal.client import Json
from bots.terminal.render import Painter, finished_blocks

MAX_LIVE_CHARACTERS = 4000


class Transcript:
    def __init__(self, painter: Painter) -> None:
        self.painter = painter
        self._printed = ""  # of the current step
        self._rest = ""
        self._painted_rest = ("", "")

    def writing(self, text: str) -> str:
        if self._printed.startswith(text):  # the step is being sent again, and has not caught up
            self._rest = ""
            return ""
        output = self._start_over_unless(text)
        grown = text[len(self._printed) :]
        done = finished_blocks(grown) if grown.count("\n") != self._rest.count("\n") else ""
        self._printed, self._rest = self._printed + done, grown[len(done) :]
        return output + self.painter.markdown(done)

    def _start_over_unless(self, text: str) -> str:
        if text.startswith(self._printed):
            return ""
        self._printed = ""
        return self.painter.line(_("(The answer starts again.)"))

    def unfinished(self, height: int) -> str:
        """The end of the block that is being written."""
        if self._painted_rest[0] != self._rest:
            long = len(self._rest) > MAX_LIVE_CHARACTERS  # highlighting it on every frame would be quadratic
            tail = self._rest[-MAX_LIVE_CHARACTERS:]
            self._painted_rest = (
                self._rest,
                self.painter.line(tail, "none") if long else self.painter.markdown(tail),
            )
        return "".join(self._painted_rest[1].splitlines(keepends=True)[-height:])

    def stored(self, message: Json) -> str:
        paint, text = self.painter, message["text"]
        files = "".join(
            paint.line(f"[{part['name']}]") for part in message["parts"] if part["type"] == "file"
        )
        if message["role"] == "user":
            return paint.request(text if len(text) < 2000 else text[:2000] + "…") + files
        if message["role"] == "tool":
            return paint.result(message)
        if approval := message["approval_details"]:
            return paint.approval(approval) if approval["state"] == "pending" else ""
        output = ""
        if message["turn"]:
            if message["role"] == "assistant":
                output = self._start_over_unless(text)
                text = text[len(self._printed) :]
            self._printed = self._rest = ""
        return (
            output
            + paint.markdown(text, "red" if message["failed"] else "none")
            + files
            + paint.calls(message)
        )
