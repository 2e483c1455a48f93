import pytest

from tests.support.emulator import Call, Fail, Say

THINKS = Say(calls=[Call("add")], thinking="Hm")
ALWAYS_SENT = {"model", "messages", "input", "instructions", "system", "tools", "stream", "stream_options"}


def settings_in(request):
    return {name: value for name, value in request.body.items() if name not in ALWAYS_SENT}


async def test_nothing_is_sent_unless_it_is_set(talk, wire):
    await talk.step()
    needed = {"chat": set(), "responses": {"store", "include"}, "anthropic": {"max_tokens"}}
    assert set(settings_in(talk.sent)) == needed[wire]


@pytest.mark.parametrize(
    ("preset", "model", "effort", "expected"),
    [
        ("deepseek", "", "none", {"thinking": {"type": "disabled"}, "max_tokens": 9000, "temperature": 0}),
        (
            "ark",
            "",
            "low",
            {"thinking": {"type": "enabled"}, "max_completion_tokens": 9000, "temperature": 0},
        ),
        ("dashscope", "", "low", {"enable_thinking": True, "max_tokens": 9000, "temperature": 0}),
        ("openrouter", "moonshotai/kimi-k2", "low", {"reasoning": {"effort": "low"}, "max_tokens": 9000}),
        ("custom-openai", "Kimi-K2.5", "low", {"thinking": {"type": "enabled"}, "max_tokens": 9000}),
        ("custom-openai", "gpt-5.4", "low", {"reasoning_effort": "low", "max_completion_tokens": 9000}),
        ("anthropic", "", "none", {"output_config": {"effort": "low"}, "max_tokens": 9000}),
        ("minimax", "", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}, "max_tokens": 9000}),
        ("minimax", "", "", {"temperature": 0, "max_tokens": 9000}),
    ],
)
async def test_settings_take_each_vendors_form(talk, preset, model, effort, expected):
    talk.use(preset, model=model)
    talk.request.temperature, talk.request.max_output_tokens, talk.request.reasoning_effort = 0, 9000, effort
    await talk.step()
    assert settings_in(talk.sent) == expected


async def test_the_admins_flags_override_the_presets(talk):
    talk.use("ark", quirks={"output_cap_field": "max_tokens"})
    talk.request.max_output_tokens = 50
    await talk.step()
    assert settings_in(talk.sent) == {"max_tokens": 50}


@pytest.mark.parametrize("dialect", ["deepseek", "moonshot", "groq", "cerebras", "gemini", "openai"])
async def test_a_vendor_behind_a_generic_name_is_learnt_from_its_refusals(talk, dialect):
    talk.request.temperature, talk.request.max_output_tokens = 0.3, 500
    await talk.step(THINKS)
    talk.provider.dialect = dialect
    await talk.step(THINKS)
    talk.request.epoch = "2"
    await talk.step(THINKS)
    learnt = list(talk.rejections)

    await talk.step(THINKS)
    await talk.step()
    assert learnt
    assert talk.rejections == learnt


async def test_a_model_that_needs_responses_gets_it(talk):
    talk.provider.dialect = "openai"
    talk.use(model="gpt-6.1-sol")
    await talk.step(THINKS)
    await talk.step()
    assert [request.wire for request in talk.provider.requests] == ["chat", "responses", "responses"]


async def test_without_responses_reasoning_gives_way_to_tools(talk):
    talk.provider.dialect = "openai"
    del talk.provider.routes["/responses"]
    talk.use(model="gpt-5.6")
    await talk.step()
    assert talk.sent.body["reasoning_effort"] == "none"


async def test_a_cap_above_the_models_limit_is_lowered(talk):
    talk.use_vendor("ark")
    talk.request.max_output_tokens = 100_000
    await talk.step()
    assert talk.sent.body["max_completion_tokens"] == 32768


async def test_an_effort_that_the_model_does_not_take_is_left_out(talk):
    talk.use_vendor("groq", quirks={"thinking_switch": "enable_thinking"})
    talk.request.reasoning_effort = "low"
    await talk.step()
    assert settings_in(talk.sent) == {}


async def test_a_complaint_that_never_ends_ends_the_call(talk, wire):
    everything = "temperature max_completion_tokens stream_options cache_control thinking signature image"
    talk.request.temperature, talk.request.max_output_tokens = 0.3, 500
    await talk.step(THINKS)
    talk.provider.respond = lambda request: Fail(400, everything)
    assert (await talk.failure()).detail == f"HTTP 400: {everything}"
