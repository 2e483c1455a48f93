"""The page on which people see, change, export and delete their own memories."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext as _

from agents.api.auth import caller
from agents.conversations import space_for
from agents.models import Agent, Person
from agents.profile import profile_of
from memory import memories
from memory.models import Memory
from memory.models.memories import memory_shelf
from memory.search.lexical import Match
from tools.text import split_list, storable

PER_PAGE = 50


def page(request: HttpRequest) -> HttpResponse:
    person = caller(request)
    agents = [agent for agent in Agent.objects.order_by("pk") if profile_of(agent.pk).admits(person)]
    refused = None
    if request.method == "POST":
        memory = _subject(request, person, agents)
        try:
            messages.success(request, _act(request, memory))
            return redirect(request.get_full_path())
        except ValidationError as error:
            messages.error(request, " ".join(error.messages))
            refused = memory  # shown again as it was typed
    words = storable(request.GET.get("q", "")).strip()
    shown = Paginator(_found(person, words), PER_PAGE).get_page(request.GET.get("page"))
    rows = [refused if refused and refused.pk == memory.pk else memory for memory in shown]
    context = {
        "shown": shown,
        "rows": rows,
        "words": words,
        "agents": agents,
        "refused": refused,
        "zone": person.zone,
    }
    return render(request, "memory/page.html", context)


def _found(person: Person, words: str) -> Any:
    if not words:
        return memories.of_person(person).select_related("agent").order_by("-pinned", "-at", "-pk")
    return [
        memory
        for space in person.spaces.all()
        for memory in memories.search(
            [memory_shelf(space.agent_id, space.pk)],
            memories.query_from_view(space.agent_id, person.pk, words),
            PER_PAGE,
            Match.DIRECT,
        )
    ]


def _subject(request: HttpRequest, person: Person, agents: list[Agent]) -> Memory:
    if (number := request.POST.get("id", "")).isdecimal():
        return get_object_or_404(memories.of_person(person), pk=int(number))
    for agent in agents:
        if agent.name == request.POST.get("agent"):
            return Memory(agent=agent, space=space_for(agent.pk, person.pk))
    raise Http404


def _act(request: HttpRequest, memory: Memory) -> str:
    form = request.POST
    if "delete" in form:
        memories.forget_from_view(Memory.objects.filter(pk=memory.pk))
        return _("The memory is forgotten.")
    text, tags = form.get("text", "").replace("\r\n", "\n"), split_list(form.get("tags", ""))
    memories.save(memory, text=text, tags=tags, pinned="pinned" in form)
    return _("Saved.")


def export(request: HttpRequest) -> HttpResponse:
    headers = {"Content-Disposition": 'attachment; filename="memories.json"'}
    data = memories.export(memories.of_person(caller(request)))
    return HttpResponse(data, content_type="application/json", headers=headers)
