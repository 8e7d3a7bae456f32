"""Where the servers of a running `wurl up` are."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wurl.processes import has_ended, is_local, process_tag
from wurl.registry.home import home
from wurl.registry.pages import USUAL_SERVER

FILE = "servers.json"
USUAL_PREFECT_UI = "http://127.0.0.1:4200"


@contextmanager
def published(**urls: str) -> Iterator[None]:
    (home() / FILE).write_text(json.dumps(urls | {"process": process_tag()}))
    try:
        yield
    finally:
        (home() / FILE).unlink(missing_ok=True)


def find(server: str) -> str | None:
    """After a kill the file is still there, and the ports may be somebody else's."""
    with suppress(OSError, ValueError):
        urls = json.loads((home() / FILE).read_text())
        if is_local(urls["process"]) and not has_ended(urls["process"]):
            return str(urls[server])
    return None


def is_own(prefect_url: str) -> bool:
    return prefect_url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == find("prefect")


def prefect_ui() -> str:
    """Local servers share a database, so `wurl up` will also show the runs of a temporary one."""
    return (find("prefect") or USUAL_PREFECT_UI).removesuffix("/api")


def mlflow_ui(store_uri: str) -> str:
    """Where a browser finds that store."""
    from wurl.registry.store import server_address

    return server_address(store_uri) or find("mlflow") or USUAL_SERVER
