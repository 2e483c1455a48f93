"""Recognising a memory in other text, so that it can be taken out of it."""

import re
from collections.abc import Iterable, Sequence, Set
from typing import Any, TypedDict

from django.utils.crypto import salted_hmac

from tools import words

GONE = "[forgotten]"
LINE = re.compile(r"^\[memory (\d+)[],].*", re.MULTILINE)  # as memories.line writes it
RESTATES, ECHOES = 0.6, 0.3  # shares of a statement's terms

_SENTENCE = re.compile(r"(?:[^\n。！？；.!?<>]|[.!?](?!\s|$))+[。！？；.!?]*")
_EMPTY_WORDS = words.key_terms("user remember forget note 用户 记住 忘记")


class Traces(TypedDict):
    """What is known of the ways in which deleted memories appear."""

    ids: list[int]
    wordings: list[str]
    sources: list[int]  # messages that they were learned from
    names: str  # of whom they are about; a name alone gives nothing away


def says_enough(text: str) -> bool:
    return len(words.key_terms(text) - _EMPTY_WORDS) > 1


def statements(texts: Iterable[str], names: str = "") -> list[frozenset[str]]:
    """The key terms of each text, and of each of its sentences that says enough to be recognised."""
    common, found = _EMPTY_WORDS | words.key_terms(names), set()
    for text in texts:
        whole = words.key_terms(text)
        found.add(whole - common or whole)
        found.update(terms for s in _SENTENCE.findall(text) if len(terms := words.key_terms(s) - common) > 2)
    return list(filter(None, found))


def covers(terms: Set[str], statement: Set[str], share: float = RESTATES) -> bool:
    return len(terms & statement) >= share * len(statement)


def digests(terms: Iterable[str]) -> list[str]:
    return sorted(salted_hmac("forgotten", term, algorithm="sha256").hexdigest()[:12] for term in terms)


def sentences(text: str) -> list[str]:
    return _SENTENCE.findall(text)


class Eraser:
    def __init__(self, traces: Sequence[Traces]) -> None:
        self.ids = {str(pk) for found in traces for pk in found["ids"]}
        self.sources = {pk for found in traces for pk in found["sources"]}
        self._wordings = {wording.strip() for found in traces for wording in found["wordings"]}
        # Several short sentences may together say what none of them does.
        lines = {line.strip() for wording in self._wordings for line in wording.split("\n")}
        self._quotable = [line for line in lines if len(sentences(line)) > 1 and says_enough(line)]
        self._by_term: dict[str, list[frozenset[str]]] = {}
        for found in traces:
            for statement in statements(found["wordings"], found["names"]):
                for term in statement:
                    self._by_term.setdefault(term, []).append(statement)

    def erase(self, value: Any, *, wary: bool) -> Any:
        """Text, or JSON with text in it, without the memories. `wary` is for text by someone who knew them."""
        if isinstance(value, list):
            return [self.erase(item, wary=wary) for item in value]
        if isinstance(value, dict):
            return {key: self.erase(item, wary=wary) for key, item in value.items()}
        if not isinstance(value, str):
            return value
        if value.strip() in self._wordings:
            return GONE
        return "\n".join(self._line(line, wary) for line in value.split("\n"))

    def _line(self, line: str, wary: bool) -> str:
        if memory := LINE.match(line):
            return GONE if memory[1] in self.ids else line
        for quoted in self._quotable:
            line = line.replace(quoted, GONE)
        return _SENTENCE.sub(lambda found: GONE if self._tells(found[0], wary) else found[0], line)

    def _tells(self, sentence: str, wary: bool) -> bool:
        terms = set(words.terms(sentence))
        if sentence.strip() == GONE or not (shared := terms & self._by_term.keys()):
            return False
        if wary and (any(map(words.is_code, shared)) or covers(shared, words.key_terms(sentence) or terms)):
            return True
        touched = {statement for term in shared for statement in self._by_term[term]}
        return any(covers(terms, statement, ECHOES if wary else RESTATES) for statement in touched)
