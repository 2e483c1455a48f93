"""The CPU of a turn through the socket, the API and /v1, with a usual input and one ten times as large."""

from functools import partial

from tests.bench.support.meter import QUESTION, cpu_for_each, installed

HISTORY = 10  # messages that a /v1 client sends before its question
SIZES = ((1, "<<instant>>", "word199"), (10, "<<tenfold>>", "Finis."))


def over_the_socket(chat, text, _scale):
    return chat.ask(text)


def over_the_api(chat, text, _scale):
    chat.post(text).raise_for_status()
    return chat.until("done")["text"]


def over_v1(chat, text, scale, *, stream):
    history = [{"role": role, "content": QUESTION} for role in ("user", "assistant")] * (HISTORY * scale // 2)
    request = {"model": "mozi", "stream": stream, "messages": [*history, {"role": "user", "content": text}]}
    return chat.user.http.post("/v1/chat/completions", json=request).raise_for_status().text


WAYS = {
    "the socket": over_the_socket,
    "the API": over_the_api,
    "/v1": partial(over_v1, stream=False),
    "/v1, streamed": partial(over_v1, stream=True),
}


def turn_cost(server, user, way, scale, mark, ending):
    chats = [user.chat().connect() for _chat in range(8)]

    def ask(number):
        assert ending in way(chats[number % len(chats)], QUESTION * scale + mark, scale)

    cpu_for_each(server, ask, len(chats))
    return cpu_for_each(server, ask, 32 // min(scale, 2))


def run(report):
    with installed() as installation:
        user, server = installation.user(), installation.start()
        with user.closing:
            for name, way in WAYS.items():
                usual, tenfold = (turn_cost(server, user, way, *size) for size in SIZES)
                report(f"CPU for a turn through {name}", usual, "ms")
                report("  with ten times the request and the answer", tenfold, "ms")
            chat = user.chat()
            for _turn in range(100):
                chat.ask(QUESTION)
            for name, path in (
                ("20 messages", f"{chat.path}/messages?limit=20"),
                ("200 messages", f"{chat.path}/messages?limit=200"),
                ("5 conversations", "/api/conversations?limit=5"),
                ("50 conversations", "/api/conversations?limit=50"),
            ):
                spent = cpu_for_each(server, lambda _n, path=path: user.http.get(path).raise_for_status(), 20)
                report(f"CPU to list {name}", spent, "ms")
