"""Moves what is remembered in one space to another, when two accounts turn out to be one person's."""

from agents.models import Space
from memory import background, history
from memory.models import Excerpt, Memory
from memory.models.memories import memory_shelf


def move(source: Space, target: Space) -> None:
    """A row's index names its shelf, so each one is indexed again."""
    shelf = memory_shelf(target.agent_id, target.pk)
    start = Memory.next_position(shelf)
    for memory in Memory.objects.filter(space=source):
        memory.space, memory.shelf = target, shelf
        memory.position, memory.run = memory.position + start, memory.run + start
        memory.save()
    shelf = history.shelf(target.pk)
    start = Excerpt.next_position(shelf)
    for excerpt in Excerpt.objects.filter(shelf=history.shelf(source.pk)):
        excerpt.shelf, excerpt.position, excerpt.run = shelf, excerpt.position + start, excerpt.run + start
        excerpt.reindex()
        excerpt.save()
    background.wake(background.EMBEDDING)
