from agents import prompts
from agents.turns.active import ActiveTurn
from bots.terminal import folder
from tools.hooks import hook
from tools.sandbox.mounts import SPACE
from tools.workspace.base import Workspace


@hook(trylast=True)  # a connected board comes first
def workspace(turn: ActiveTurn) -> Workspace | None:
    grant = folder.grant_of(turn.conversation)
    return folder.workspace_for(grant, turn.conversation.space_id, turn.profile.agent) if grant else None


@hook
def before_step(turn: ActiveTurn) -> None:
    if not (path := turn.conversation.state.get(folder.STATE, {}).get("folder")):
        return
    note = prompts.render("terminal", folder=path, space=SPACE)
    contexts = (p["text"] for entry in reversed(turn.entries) for p in entry.parts if p["type"] == "context")
    if note not in next((text for text in contexts if note.partition(path)[0] in text), ""):
        turn.add_context(note)
