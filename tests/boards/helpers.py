import json

from boards.models import Board
from mozi_site.apply import apply
from tests.support.emulator import Call, Say


def add_board(entry):
    apply({"boards": [entry]})
    return Board.objects.get(name=entry["name"])


def ros2_calls(sshd):
    log = sshd.home / "ros2.log"
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


class Bench:
    """A conversation in which the model makes the calls that a test names."""

    def __init__(self, user, model):
        self.user, self.model, self.chat = user, model, user.chat()

    def _send(self, tool, arguments):
        self.model.script(Say(calls=[Call(tool, arguments)]), Say("Done."))
        self.chat.send("go")
        return self.chat.until("approval", "done")

    def call(self, tool, **arguments):
        """The result of a call that must not ask."""
        assert self._send(tool, arguments)["type"] == "done"
        return self.model.requests[-1].tool_results[0]

    def request(self, tool, **arguments):
        """The id of the approval that a call must ask for."""
        event = self._send(tool, arguments)
        assert event["type"] == "approval", self.model.requests[-1].tool_results
        return event["id"]

    def decide(self, approval, approve=True, by=None):
        (by or self.user).http.post(
            f"/api/approvals/{approval}", json={"approve": approve}
        ).raise_for_status()

    def result(self):
        assert self.chat.until("approval", "done")["type"] == "done"
        return self.model.requests[-1].tool_results[0]

    def approved(self, tool, **arguments):
        self.decide(self.request(tool, **arguments))
        return self.result()

    def refusal(self, command):
        self.chat.send(command)
        event = self.chat.until()
        assert event["type"] == "error", event
        return event["text"]
