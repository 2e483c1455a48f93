import asyncio
import gzip
import ipaddress
import socket
import ssl
import subprocess

import pytest

from tests.tools.builtin.doubles import Call
from tests.tools.builtin.listener import Listener
from tools.base import ToolError
from tools.builtin.shell import bash
from tools.builtin.web import image_analyze, web_fetch
from tools.models import AllowedAddress
from tools.net.addresses import Rule, is_public
from tools.net.client import fetch
from tools.net.guard import NetworkError, Refused
from tools.runtime import db
from tools.sandbox.options import SandboxOptions
from tools.workspace.local import LocalWorkspace


def test_which_addresses_are_public():
    private = """0.0.0.0 127.0.0.2 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 198.18.0.1 224.0.0.1
        :: ::1 ::127.0.0.1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:7f00:1:: fd00::1 fe80::1 fec0::1 ff0e::1"""
    assert [text for text in private.split() if is_public(ipaddress.ip_address(text))] == []
    assert all(is_public(ipaddress.ip_address(text)) for text in ("11.0.0.1", "2400::1", "64:ff9b::b00:1"))


@pytest.mark.parametrize(
    ("rule", "host", "allowed"),
    [
        (" Wiki.Corp. ", "wiki.corp", True),
        ("*.corp", "a.b.corp", True),
        ("*.corp", "evilcorp", False),
        ("wiki.corp", "wiki.corp.evil", False),
        ("10.2.3.4/16", "any", True),
        ("10.3.0.0/16", "any", False),
    ],
)
def test_rules(rule, host, allowed):
    assert Rule.parse(rule).allows(host, ipaddress.ip_address("10.2.0.7"), 80) is allowed


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_a_loopback_listener_is_refused_also_after_a_redirect(call, web, private, host):
    url = f"http://{host}:{private.port}/"
    for address in (url, web.redirect("/away", url)):
        with pytest.raises(ToolError, match="private"):
            await call(web_fetch, url=address)
        with pytest.raises(ToolError, match="private"):
            await call(image_analyze, image=address)
    assert (private.connections, len(web.received)) == (0, 2)


async def test_an_allowed_address_holds_from_the_next_call(private):
    row = await db(AllowedAddress.objects.create, address="localhost")
    assert (await fetch(f"http://localhost:{private.port}/")).body == b"SECRET"
    await db(row.delete)
    with pytest.raises(Refused):
        await fetch(f"http://localhost:{private.port}/")


async def test_the_connection_goes_to_the_address_that_was_checked(web, monkeypatch):
    answers, lookup = iter(["127.0.0.1"]), socket.getaddrinfo

    def rebinding(host, *rest, **options):
        return lookup(next(answers, "127.0.0.2") if host == "rebind.test" else host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", rebinding)
    web.page("/", "checked")
    assert (await fetch(f"http://rebind.test:{web.port}/")).body == b"checked"
    assert web.received[0].headers["Host"] == f"rebind.test:{web.port}"


async def test_credentials_and_trust_end_at_the_origin(web, private):
    await fetch(private.redirect("/out", web.page("/")), headers={"X-Token": "t"}, trusted=True)
    assert [listener.received[0].headers["X-Token"] for listener in (private, web)] == ["t", None]
    with Listener() as other, pytest.raises(Refused):
        await fetch(private.redirect("/out", other.url), trusted=True)


async def test_bad_answers_are_bounded_errors(web):
    cases = {
        web.page("/bomb", gzip.compress(bytes(2**24)), Content_Encoding="gzip"): "larger than 1 MB",
        web.redirect("/loop", "/loop"): "redirects more than",
        web.redirect("/file", "file:///nothing"): "Only a whole http",
        "http://[broken": "Only a whole http",
    }
    for url, cause in cases.items():
        with pytest.raises(NetworkError, match=cause):
            await fetch(url, max_bytes=2**20)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(NetworkError, match="No complete answer"),
    ):
        await fetch(f"http://127.0.0.1:{silent.getsockname()[1]}", seconds=0.2, trusted=True)


@pytest.fixture
async def secure(root, transactional_db):
    """The URL of an allowed TLS listener, whose certificate only the workspace knows."""
    certificate, key = root / "ca.pem", root.parent / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *request.split(), "-out", certificate, "-keyout", key], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nover TLS")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls) as server:
        port = server.sockets[0].getsockname()[1]
        await db(AllowedAddress.objects.create, address="127.0.0.1", port=port)
        yield f"https://127.0.0.1:{port}/"


async def test_certificates_are_verified(secure):
    with pytest.raises(NetworkError, match="TLS"):
        await fetch(secure)


async def test_a_shell_with_network_passes_the_same_guard(root, web, private, secure):
    (root / "get.py").write_text("""
import ssl, sys, urllib.request
for url in sys.argv[1:]:
    try: print(urllib.request.urlopen(url, context=ssl.create_default_context(cafile="ca.pem")).read().decode())
    except OSError as error: print("refused" if "403" in str(error) else error)
""")
    urls = [web.page("/", "plain"), secure, private.url, private.url.replace("http", "https")]
    urls.append(web.redirect("/away", private.url))
    command = (
        f"python get.py {' '.join(urls)}; (echo > /dev/tcp/127.0.0.1/{private.port}) 2>&- || echo no route"
    )
    said = await Call(LocalWorkspace(root, SandboxOptions(network=True)))(bash, command=command)
    assert said.split("\n") == ["plain", "over TLS", "refused", "refused", "refused", "no route"]
    assert private.connections == 0
