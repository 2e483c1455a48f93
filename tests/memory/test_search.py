"""Search through the API. test_postgres.py runs this file again on PostgreSQL."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memory import memories
from memory.models import Memory
from memory.search import fulltext, lexical
from tests.memory.helpers import found, store
from tests.support.factories import AgentFactory, group

FACTS = {
    "我每天早上喝咖啡": ["咖啡", "早上喝什么", "啡"],
    "错误码E-203表示编码器断线": ["E-203", "e203", "Ｅ－２０３ 怎么处理？", "E–203", "编码器"],
    "E-204 means a hot motor": ["E-204", "motors"],
    "我负责 arm-07": ["我负责哪台？", "ARM07", "arm_07"],
    "The log is in logs/cam-12.txt": ["cam12", "cam-12"],
    "Zhao was running the café's tests": ["who runs tests?", "cafe", "ran"],
    "We bought a lidar": ["what did we buy"],
    "\x1b[31mwatchdog\x1b[0m fired": ["watchdog"],
    "to be or not to be": ["to be"],
}


def test_the_best_match_is_first(li):
    for text in FACTS:
        store(li, text)
    first = {query: found(li, query)[:1] for queries in FACTS.values() for query in queries}
    assert first == {query: [text] for text, queries in FACTS.items() for query in queries}
    assert found(li, "submarine") == []
    assert found(li) == list(FACTS)[::-1]


def test_any_text_is_a_valid_query(li):
    store(li, 'say "NEAR" AND NOT (x*) \\ \x00 it\'s')
    for query in [
        '"',
        "'",
        "a:b",
        "NEAR(",
        "x* OR",
        "\\",
        "\x00",
        "!&|<->",
        "😀",
        "13月 0000-99-99",
        "词" * 1500,
    ]:
        assert isinstance(found(li, query), list)
    assert len(found(li, '"near" AND')) == 1

    @given(st.text(min_size=1).filter(str.strip))
    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    def check(text):
        pk = store(li, f"{text} marker")
        assert pk in [item["id"] for item in li.items("/api/memories", agent="mozi", q=f"{text} marker")]

    check()


def test_neighbours_lend_context_only_within_one_sitting(li):
    store(li, "Unrelated and long ago", at="2026-01-01T09:00:00+08:00")
    store(li, "Which supplier makes the gripper?", at="2026-03-01T09:00:00+08:00")
    store(li, "Schunk, since last spring.", at="2026-03-01T09:01:00+08:00")
    assert found(li, "gripper supplier") == [
        "Which supplier makes the gripper?",
        "Schunk, since last spring.",
    ]


def test_tags_and_dates_are_searched(li):
    store(li, "Audit passed", at="2026-05-08T12:00:00Z", tags=["质量", "ISO"])
    store(li, "Audit failed", at="2026-09-08T12:00:00Z")
    for query in ("audit in May 2026", "5月的audit", "audit 2026-05-08", "iso"):
        assert found(li, query)[0] == "Audit passed"
    assert found(li, "audit", tag="质量") == found(li, tag="iso") == ["Audit passed"]


def test_common_words_still_find_the_row_that_has_them_all(li, monkeypatch):
    monkeypatch.setattr(lexical, "POSTINGS", 40)
    for n in range(60):
        store(
            li, "red gear" if n == 30 else ["red belt", "blue gear"][n % 2], at=f"{1960 + n}-01-01T00:00:00Z"
        )
    assert found(li, "red gear")[0] == "red gear"


def test_characters_that_their_pairs_show_to_be_common_are_not_looked_up(li, monkeypatch):
    monkeypatch.setattr(lexical, "POSTINGS", 120)
    for n in range(12):
        store(li, "电机很热" if n == 5 else "电机正常", at=f"{1960 + n}-01-01T00:00:00Z")
    asked, matches = [], fulltext.matches
    monkeypatch.setattr(fulltext, "matches", lambda *given: asked.append(str(given[1])) or matches(*given))
    assert found(li, "电机热")[0] == "电机很热"
    assert "_热'" in "".join(asked) and "_电'" not in "".join(asked)


def test_a_change_or_a_deletion_reaches_the_index(li):
    pk = store(li, "I sit in Shanghai")
    li.http.patch(f"/api/memories/{pk}", json={"text": "I sit in Beijing"}).raise_for_status()
    assert (found(li, "Shanghai"), found(li, "Beijing")) == ([], ["I sit in Beijing"])
    assert li.http.delete(f"/api/memories/{pk}").status_code == 204
    assert found(li, "Beijing") == []


def test_a_memory_stays_in_its_space_and_a_shared_one_reaches_all(site, li, wang):
    AgentFactory(name="other")
    pk = store(li, "The safe's code is 4711")
    memories.save(Memory(agent=site.agent, text="The safe is in room 2"))
    assert found(wang, "safe") == ["The safe is in room 2"]
    assert len(found(li, "safe")) == 2
    assert found(li, "safe", agent="other") == []
    assert wang.http.delete(f"/api/memories/{pk}").status_code == 404
    assert wang.http.patch(f"/api/memories/{pk}", json={"text": "x"}).status_code == 404
    site.agent.groups.add(group("leads"))
    assert li.http.get("/api/memories?agent=mozi").status_code == 404


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"text": " "}, "empty"),
        ({"text": "x" * 20_001}, "at most"),
        ({"text": "x" * 2001, "pinned": True}, "Unpin"),
        ({"text": "x", "tags": list("abcdefghijklmnopqrstu")}, "tags"),
        ({"text": "x", "at": "0001-01-01T00:00:00+08:00"}, "range"),
    ],
)
def test_a_bad_memory_is_refused_with_the_cause(li, fields, said):
    response = li.http.post("/api/memories", json={"agent": "mozi", **fields})
    assert (response.status_code, said in response.text, found(li)) == (422, True, [])


def test_the_neighbours_of_a_match_are_read_by_index(site):
    place = {"agent": site.agent, "shelf": "a1", "run": 0}
    Memory.objects.bulk_create(
        Memory(**place, position=n, text="x" * 1800, tokens=f" a1_{n % 100} ") for n in range(10_000)
    )
    explain = "EXPLAIN QUERY PLAN" if connection.vendor == "sqlite" else "EXPLAIN"
    with connection.cursor() as cursor, CaptureQueriesContext(connection) as queries:
        cursor.execute("ANALYZE memory_memory")
        assert len(lexical.rank("memory_memory", ["a1"], "42", 10, lexical.Match.NEARBY)) == 10
        cursor.execute(f"{explain} {queries[-1]['sql']}")
        plan = str(cursor.fetchall())
    assert "memory_in_order" in plan and not re.search("Seq Scan on memory_memory near|SCAN near", plan), plan
