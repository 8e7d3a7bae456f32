"""Prefect's own server, closed to other web origins: `python -m wurl.pipeline.server PORT [--temporary]`.

With a process worker, whoever can call the API can run commands, and by default any web page can.
"""

import sys
from typing import Any

import uvicorn
from prefect.server.api.server import create_app
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.websockets import WebSocketClose


def same_origin_only(app: Any, port: int) -> Any:
    hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        handler = app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            own = f"http://{headers.get('host')}"
            # The Host check stops a page whose own name has been pointed at this machine.
            if headers.get("host") not in hosts or headers.get("origin", own) != own:
                handler = (
                    PlainTextResponse("Other origins are refused.", 403)
                    if scope["type"] == "http"
                    else WebSocketClose()
                )
        await handler(scope, receive, send)

    return guarded


def serve(port: int, temporary: bool) -> None:
    app = same_origin_only(create_app(ephemeral=temporary, final=True), port)
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error", timeout_graceful_shutdown=2)


if __name__ == "__main__":
    serve(int(sys.argv[1]), "--temporary" in sys.argv)
