"""Serving on loopback to this user alone. Whoever can call Prefect's API can make its worker run commands."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.websockets import WebSocketClose
from uvicorn.protocols.http.h11_impl import H11Protocol

Address = tuple[str, int]
IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"


def serve(app: Any, port: int) -> None:
    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        handler = app
        if scope["type"] != "lifespan" and (reason := _refusal(scope, port)):
            handler = PlainTextResponse(reason, 403) if scope["type"] == "http" else WebSocketClose()
        await handler(scope, receive, send)

    uvicorn.run(guarded, host="127.0.0.1", port=port, http=_Connection, log_level="error", timeout_graceful_shutdown=2)


def _refusal(scope: Any, port: int) -> str | None:
    if not scope["state"].get("from_owner"):
        return "Only the user who started this server may use it."
    headers = Headers(scope=scope)
    host = headers.get("host")
    # The Host check stops a page whose own name has been pointed at this machine.
    is_local = host in (f"127.0.0.1:{port}", f"localhost:{port}")
    if not is_local or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Other origins are refused."
    return None


class _Connection(H11Protocol):
    """Looks up the peer once. Every request on the connection, and any websocket that it becomes, gets the answer."""

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        is_own = _is_own_by_table if sys.platform == "linux" else _is_own_by_process
        from_owner = False
        with suppress(OSError):
            from_owner = is_own(transport.get_extra_info("peername"), transport.get_extra_info("sockname"))
        self.app_state = self.app_state | {"from_owner": from_owner}


def _is_own_by_table(client: Address, server: Address) -> bool:
    """Root counts as the owner: it can read the owner's files anyway, and WSL relays a Windows browser as root."""
    for _ in range(3):  # a table that changes while it is read can skip a row
        for table in sorted(Path("/proc/net").glob("tcp*")):
            prefix = IPV4_IN_IPV6 if table.name == "tcp6" else b""
            wanted = [_table_entry(prefix, client), _table_entry(prefix, server)]
            for row in map(str.split, table.read_text().splitlines()):
                if row[1:3] == wanted and row[9] != "0":  # a closed socket has no inode, and is listed as root's
                    return int(row[7]) in (os.geteuid(), 0)
    return False


def _table_entry(prefix: bytes, address: Address) -> str:
    words = memoryview(prefix + socket.inet_aton(address[0])).cast("I")
    return "".join(f"{word:08X}" for word in words) + f":{address[1]:04X}"


def _is_own_by_process(client: Address, server: Address) -> bool:
    user = psutil.Process().username()
    processes = [process for process in psutil.process_iter(["username"]) if process.info["username"] == user]
    for process in reversed(processes):  # clients tend to be young
        with suppress(psutil.Error):
            for connection in process.net_connections("tcp"):
                ends = filter(None, (connection.laddr, connection.raddr))
                if [(end.ip.removeprefix("::ffff:"), end.port) for end in ends] == [client, server]:
                    return True
    return False
