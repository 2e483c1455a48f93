from hypothesis import given
from hypothesis import strategies as st

from agents import tokens
from agents.compaction.plan import make_plan, summary_tokens
from agents.transcript import result_part, text_part
from agents.turns.history import Row, View, entry

texts = st.builds(str.__mul__, st.sampled_from(["word ", "电机", "é🙂\n"]), st.integers(1, 4000))
steps = st.lists(st.lists(texts, min_size=1, max_size=4), max_size=4)


def rows_of(turns):
    rows = []

    def add(role, *parts):
        rows.append(Row(len(rows) + 1, number, role, entry(role, list(parts))))

    for number, turn in enumerate(turns, 1):
        add("user", text_part("Do it."))
        for results in turn:
            calls = [
                {"type": "tool_call", "id": f"{len(rows)}.{n}", "name": "read", "arguments": {"text": text}}
                for n, text in enumerate(results)
            ]
            add("assistant", *calls)
            for call, text in zip(calls, results, strict=True):
                add("tool", result_part(call, text))
        if number < len(turns):
            add("assistant", text_part("Done."))
    return rows


@given(st.lists(steps, min_size=1, max_size=6), st.integers(2000, 20_000))
def test_a_plan_fits_keeps_the_request_and_parts_no_call_from_its_result(turns, room):
    rows = rows_of(turns)
    plan = make_plan(rows, View(), 0, 0, room, len(turns))
    shown = [row for row in rows if row.position > plan.start or row.position in plan.view.kept]
    assert sorted([*shown, *plan.folded], key=lambda row: row.position) == rows
    assert any(row.role == "user" and row.turn_id == len(turns) for row in shown)
    entries = [row.cut_to(plan.view.caps.get(row.position)) for row in shown]
    parts = [part for each in entries for part in each.parts]
    assert [p["id"] for p in parts if p["type"] == "tool_call"] == [
        p["id"] for p in parts if p["type"] == "tool_result"
    ]
    assert tokens.in_entries(entries) + summary_tokens(room) * bool(plan.folded) <= room


@given(texts, st.integers(40, 3000))
def test_cut_text_stays_within_its_cap(text, cap):
    cut = tokens.cut_text(text, cap)
    assert tokens.in_text(cut) <= cap + 3
    assert (cut[:3], cut[-3:]) == (text[:3], text[-3:])
