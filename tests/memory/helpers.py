import json
from datetime import timedelta

from django.utils import timezone

from agents import intake
from agents.conversations import current_conversation
from agents.models import Chat, Conversation, Role, Turn
from memory import background
from memory.models import Collection, Progress
from tests.support.emulator import Call, Say
from tests.support.factories import group
from tests.support.waiting import eventually
from tools import runtime


def store(user, text, agent="mozi", **fields):
    response = user.http.post("/api/memories", json={"agent": agent, "text": text, **fields})
    assert response.status_code == 200, response.text
    return response.json()["id"]


def found(user, query="", agent="mozi", **more):
    return [item["text"] for item in user.items("/api/memories", agent=agent, q=query, **more)]


def sent(model):
    """All of the latest request, as text."""
    return json.dumps(model.requests[-1].body, ensure_ascii=False)


def use(chat, model, tool, request="go", answer="done", **arguments):
    """Have the model call one tool, and return its result."""
    model.script(Say(calls=[Call(tool, arguments)]), Say(answer))
    chat.ask(request)
    return model.requests[-1].tool_results[0]


class InGroup:
    """A person's side of a group chat."""

    def __init__(self, site, user):
        chat = Chat.objects.get_or_create(address="team", is_group=True)[0]
        self.id = current_conversation(site.agent.pk, user.person.pk, chat).pk

    def ask(self, text):
        runtime.wait_for(intake.receive(self.id, text))
        eventually(lambda: not Turn.objects.filter(conversation=self.id, active=True).exists())
        return Conversation.objects.get(pk=self.id).messages.exclude(role=Role.CONTEXT).latest("pk").text


def findings(summary="They talked.", *facts):
    return Say(json.dumps({"summary": summary, "facts": facts}, ensure_ascii=False))


def go_idle(chat):
    Conversation.objects.filter(pk=chat.id).update(updated_at=timezone.now() - timedelta(hours=1))
    background.wake(background.CONSOLIDATING)


def consolidate(chat, model, *replies):
    model.script(*replies)
    go_idle(chat)
    length = Conversation.objects.get(pk=chat.id).length
    eventually(Progress.objects.filter(pk=chat.id, consolidated=length, due_at=None).exists)


def collection(site, name, groups=(), **fields):
    made = Collection.objects.create(name=name, everyone=not groups, **fields)
    made.agents.add(site.agent)
    made.groups.set(map(group, groups))
    return made


def upload(admin, collection_name, name, data):
    """Upload a document, and return its status once it is no longer being indexed."""
    path = f"/api/collections/{collection_name}/documents"
    admin.http.post(path, files={"file": (name, data)}).raise_for_status()
    done = eventually(
        lambda: [d for d in admin.items(path) if d["name"] == name and d["state"] != "indexing"]
    )
    return done[0]["status"]
