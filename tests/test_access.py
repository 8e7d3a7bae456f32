"""Who may use wurl's servers, tried on a small app behind the same guard."""

import http.client
import os
import socket
import subprocess
import sys

import pytest
from conftest import wait_for

from wurl.pipeline.services import access
from wurl.pipeline.services.processes import answers, free_port
from wurl.processes import Child

NOBODY = 65534
WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}
needs_root = pytest.mark.skipif(sys.platform != "linux" or os.geteuid(), reason="only root can act as another user")


def connect(port, user, mapped=False):
    """A socket belongs to the user who made it."""
    before = os.geteuid()
    os.seteuid(user)
    try:
        client = socket.socket(socket.AF_INET6 if mapped else socket.AF_INET)
    finally:
        os.seteuid(before)
    client.connect(("::ffff:127.0.0.1" if mapped else "127.0.0.1", port))
    return client


def statuses(port, path, user, headers=({},), mapped=False):
    """Of one request for each set of headers, all on one connection."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.auto_open = False
    found = []
    with connect(port, user, mapped) as connection.sock:
        for own in headers:
            connection.request("GET", path, headers=own)
            response = connection.getresponse()
            response.read()
            found.append(response.status)
    return found


@pytest.fixture(scope="module")
def port():
    def serve(port):
        from starlette.applications import Starlette
        from starlette.responses import Response
        from starlette.routing import Route, WebSocketRoute

        async def accept(websocket):
            await websocket.accept()

        access.serve(Starlette(routes=[Route("/", Response()), WebSocketRoute("/", accept)]), port)

    port = free_port()
    with Child() as child:
        child.send(serve, port)
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/"))
        yield port


@pytest.mark.parametrize("mapped", [False, True])
def test_the_owner_keeps_a_connection_and_upgrades_it(port, mapped):
    assert statuses(port, "/", os.geteuid(), [{}, {}, WEBSOCKET], mapped) == [200, 200, 101]


@needs_root
@pytest.mark.parametrize("mapped", [False, True])
def test_another_user_is_refused_every_time(port, mapped):
    with connect(port, 0) as owners:
        forwarded = {"X-Forwarded-For": "{}:{}".format(*owners.getsockname())}
        assert statuses(port, "/", NOBODY, [{}, forwarded, WEBSOCKET], mapped) == [403, 403, 403]


def test_another_origin_gets_no_websocket(port):
    assert statuses(port, "/", os.geteuid(), [WEBSOCKET | {"Origin": "http://localhost:1"}]) == [403]


@pytest.mark.parametrize("is_own", [access._is_own_by_table, access._is_own_by_process])
@pytest.mark.parametrize("mapped", [False, True])
def test_a_socket_that_has_closed_is_nobodys(is_own, mapped):
    with socket.create_server(("127.0.0.1", 0)) as server:
        with connect(server.getsockname()[1], os.geteuid(), mapped):
            accepted, client = server.accept()
            assert is_own(client, server.getsockname())
        with accepted:
            assert not is_own(client, server.getsockname())


@needs_root
def test_the_lookup_by_process_refuses_another_users():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with connect(server.getsockname()[1], NOBODY) as theirs:
            holder = subprocess.Popen(["cat"], stdin=theirs, user=NOBODY)
        accepted, client = server.accept()
        with holder, accepted:
            assert not access._is_own_by_process(client, server.getsockname())
