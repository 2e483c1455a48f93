import io
from itertools import count, pairwise

import pytest
from PIL import Image

from agents.models import Conversation, Fallback, Message, ModelCall
from tests.support.emulator import Call, Fail, Say
from tests.support.factories import ChatModelFactory
from tests.support.window import Window
from tools.base import Risk, tool
from tools.hooks import hook

ENGLISH, CHINESE = "The third motor runs hot. ", "三号电机的温度偏高，需要检查。"


@pytest.fixture(autouse=True)
def compactions(site, extend):
    seen = []

    @tool(risk=Risk.LOW, read_only=True)
    async def dump(context, text: str, size: int):
        return (text * size)[:size]

    class Extension:
        @hook
        def tools(self):
            return [dump]

        @hook
        def conversation_compacted(self, conversation):
            seen.append((conversation.context_start, conversation.summary))

    extend(Extension())
    return seen


def dumps(text, size):
    return Call("dump", {"text": text, "size": size})


def said(request):
    return "\n".join(text for _role, text in request.messages)


def talk(chat, turns, text=ENGLISH * 40):
    for number in range(turns):
        assert chat.ask(f"Message {number}: {text}") == "Noted."


def assert_calls_kept_their_results(window):
    for request in window.steps:
        assert "No result was recorded" not in said(request)
        assert "An earlier result of the tool" not in said(request)


def test_500_turns_with_tool_calls_on_8000_tokens(site, li, model):
    numbers = count()

    def answer(request):
        if request.messages[-1][0] == "tool":
            return Say("Noted.")
        number = next(numbers)
        size = 30_000 if number % 25 == 0 else 100 + number * 37 % 1500
        return Say(calls=[dumps((ENGLISH, CHINESE)[number % 2], size)] * (1 + (number % 7 == 0)))

    window, chat = Window(site, answer=answer), li.chat()
    talk(chat, 500, "请查看 the log")
    assert not window.refused and not any(request.rejection for request in model.requests)
    assert_calls_kept_their_results(window)
    assert 0 < len(window.summaries) < 100
    assert Message.objects.filter(role="user").count() == 500
    assert not Message.objects.filter(role="notice").exists()
    assert not Message.objects.filter(text__contains="to save room").exists()


def test_the_summary_replaces_old_messages_and_recent_turns_stay(site, li, compactions):
    window, chat = Window(site), li.chat()
    talk(chat, 30)
    first, second = window.summaries[:2]
    assert "Message 0:" in said(first) and "Summary 1." in said(second)
    last = window.steps[-1]
    assert "Message 0:" not in said(last) and "Message 28:" in said(last)
    assert f"Summary {len(window.summaries)}." in said(last)
    assert last.system == window.steps[0].system
    assert len(chat.texts("user")) == 30
    assert compactions[-1] == Conversation.objects.values_list("context_start", "summary").get()
    assert ModelCall.objects.filter(purpose="summary").count() == len(window.summaries) == len(compactions)


def test_between_compactions_history_only_grows(site, li):
    window = Window(
        site, answer=lambda r: Say("Noted.") if r.tool_results else Say(calls=[dumps(ENGLISH, 3000)])
    )
    talk(li.chat(), 30, "Look.")
    changes = sum(b.messages[: len(a.messages)] != a.messages for a, b in pairwise(window.steps))
    assert 0 < changes == Conversation.objects.get().epoch < 20


@pytest.mark.parametrize("text", [ENGLISH, CHINESE])
def test_one_long_turn_keeps_its_request_and_sees_each_new_result(site, li, text):
    steps = iter(range(35))

    def answer(request):
        step = next(steps, None)
        return Say("Noted.") if step is None else Say(calls=[dumps(f"part{step} {text}", 30_000)])

    window, chat = Window(site, answer=answer), li.chat()
    assert chat.ask("Read all 35 parts.") == "Noted."
    assert window.summaries and not window.refused
    assert all("Read all 35 parts." in said(request) for request in window.steps)
    for step, request in enumerate(window.steps[1:]):
        assert request.tool_results[0].startswith(f"part{step} ") and len(request.tool_results[0]) > 1000
    assert_calls_kept_their_results(window)


@pytest.mark.parametrize("wire", ["anthropic", "responses"])
def test_signed_thinking_does_not_outlive_the_history_that_it_signed(site, li, model, wire):
    site.provider.wire = wire
    site.provider.save()
    steps = count()

    def answer(request):
        calls = [dumps(ENGLISH, 6000)] if next(steps) % 12 < 11 else []
        return Say("" if calls else "Noted.", calls, thinking="Let me think. " * 20)

    window = Window(site, answer=answer)
    talk(li.chat(), 3)
    assert window.summaries and {request.wire for request in model.requests} == {wire}
    assert not window.refused and not any(request.rejection for request in model.requests)


def test_old_results_are_trimmed_without_a_model_call(site, li):
    window = Window(
        site, answer=lambda r: Say("Noted.") if r.tool_results else Say(calls=[dumps(ENGLISH, 5000)])
    )
    talk(li.chat(), 4, "Look.")
    assert not window.summaries
    assert "Message 0" in said(window.steps[-1]) and "left out to save room" in said(window.steps[-1])


def test_huge_arguments_are_trimmed(site, li, model):
    window = Window(site)
    model.script(Say(calls=[dumps(CHINESE * 2000, 10)]))
    talk(li.chat(), 2, "Write.")
    assert not window.refused


def test_pictures_count(site, li):
    picture = io.BytesIO()
    Image.new("RGB", (40, 40), "red").save(picture, "PNG")
    window, chat = Window(site), li.chat()
    for _ in range(12):
        chat.ask("See this.", attachments=[chat.upload("red.png", picture.getvalue()).json()["id"]])
        assert window.steps[-1].image_count
    assert "red.png" in said(window.summaries[0]) and not window.refused


def test_a_window_that_is_stated_too_large_is_learned(site, li):
    window = Window(site, stated=128_000)
    talk(li.chat(), 80)
    assert 0 < len(window.refused) <= 2


def test_a_fallback_with_a_smaller_window_answers_and_the_main_model_keeps_its_own(site, li):
    window, chat = Window(site, 60_000), li.chat()
    window.tokens["small"] = 8000
    small = ChatModelFactory(provider=site.provider, name="small", context_window=8000)
    Fallback.objects.create(agent=site.agent, model=small)
    talk(chat, 20, ENGLISH * 300)
    site.model.respond = lambda request: window(request) if request.model == "small" else Fail(402)
    talk(chat, 1)
    assert "Message 0:" in said(window.summaries[0])
    site.model.respond, summaries = window, len(window.summaries)
    talk(chat, 10, ENGLISH * 300)
    assert len(window.summaries) == summaries


@pytest.mark.parametrize("failure", [Fail(402), Fail(413), Say("No.", ending="filtered")])
def test_without_a_summary_excerpts_take_its_place(site, li, failure):
    window = Window(site)
    window.summarise = lambda request: failure
    talk(li.chat(), 25)
    assert "Message 0:" in Conversation.objects.get().summary and not window.refused


def test_a_summary_that_the_provider_refuses_is_given_up(site, li):
    window, chat = Window(site), li.chat()
    talk(chat, 2)
    Conversation.objects.update(summary="forbidden")
    window.answer = lambda request: Fail(451) if "forbidden" in said(request) else Say("Noted.")
    chat.send("One.")
    assert chat.until()["type"] == "error"
    talk(chat, 2)


@pytest.mark.parametrize("size", [9000, 90_000])
def test_a_message_that_cannot_fit_is_refused_and_the_conversation_goes_on(site, li, size):
    window, chat = Window(site), li.chat()
    window.summarise = lambda request: Say("Message 0 was said.")
    talk(chat, 3)
    chat.send((CHINESE * size)[:size])
    assert "too long" in chat.until("error")["text"]
    talk(chat, 1, "Again.")
    assert said(window.steps[-1]).count("Message 0") == 2


def test_a_turn_that_was_compacted_can_be_retried(site, li):
    steps = iter(range(30))
    window = Window(site, answer=lambda r: Fail(402) if next(steps) == 25 else Say(calls=[dumps("x ", 9000)]))
    chat = li.chat()
    chat.send("Read on.")
    chat.until("error")
    assert Conversation.objects.get().context_start
    window.answer = lambda request: Say("Done." if "Read on." in said(request) else "What?")
    li.http.post(f"{chat.path}/retry").raise_for_status()
    assert chat.until()["text"] == "Done."


def test_compact_and_clear(site, li, compactions):
    window, chat = Window(site, 128_000), li.chat()
    assert "too short" in chat.ask("/compact")
    talk(chat, 12)
    assert "Summarised" in chat.ask("/compact")
    talk(chat, 1, "After.")
    assert "Summary 1." in said(window.steps[-1]) and "Message 11" in said(window.steps[-1])
    assert "Message 3" not in said(window.steps[-1]) and len(compactions) == 1
    chat.ask("/clear")
    talk(chat, 1, "Fresh.")
    assert "Summary" not in said(window.steps[-1])


def test_a_failed_compact_changes_nothing(site, li):
    window, chat = Window(site, 128_000), li.chat()
    talk(chat, 6)
    window.summarise = lambda request: Fail(402)
    chat.send("/compact")
    assert "balance" in chat.until("error")["text"]
    assert Conversation.objects.get().context_start == 0
