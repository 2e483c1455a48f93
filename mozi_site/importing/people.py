"""Whose each conversation and memory becomes. The sources know senders' ids, and no people."""

import hashlib
from collections.abc import Mapping

from agents.models import Conversation, Person
from bots.models import Bot, Contact
from mozi_site.importing.found import is_owners, plain_key

IMPORTED_FROM = "imported_from"  # in a conversation's state: its key in the source


def new_person(username: str, **fields: object) -> Person:
    person = Person(username=username, **fields)
    person.set_unusable_password()
    person.full_clean()
    person.save()
    return person


class People:
    def __init__(
        self, agent: str, owner: Person, assigned: Mapping[str, Person], bots: Mapping[str, Bot]
    ) -> None:
        self.owner, self._agent, self._bots = owner, agent, bots
        earlier = Conversation.objects.filter(
            agent__name=agent, state__has_key=IMPORTED_FROM, person__is_active=True
        )
        given = {row.state[IMPORTED_FROM]: row.person for row in earlier.select_related("person")}
        self._assigned = {plain_key(key): person for key, person in (*given.items(), *assigned.items())}
        self._known: dict[str, Person] = {}

    def of(self, key: str) -> Person:
        if key not in self._known:
            self._known[key] = self._find(key)
        return self._known[key]

    def _find(self, key: str) -> Person:
        # A disabled account of its own keeps what belongs to nobody yet, apart from everyone else's.
        username = f"imported-{hashlib.sha256(f'{self._agent} {key}'.encode()).hexdigest()[:12]}"
        keeper = Person.objects.filter(username=username).first()
        person = self._assigned.get(plain_key(key)) or (self.owner if is_owners(key) else self._sender(key))
        if not person:
            return keeper or new_person(username, name=key[:150], is_active=False)
        if keeper and not (keeper.is_active or keeper.last_login):
            keeper.delete()  # it holds only copies of what is now imported for its rightful owner
        return person

    def _sender(self, key: str) -> Person | None:
        """Whoever has written to the imported bot under this very id."""
        channel, _, sender = key.partition(":")
        contacts = Contact.objects.filter(bot=self._bots.get(channel), sender_id=sender)
        return Person.objects.filter(identities__contacts__in=contacts).first()
