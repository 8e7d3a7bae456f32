"""Where the servers of a running `wurl up` are."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wurl.processes import has_ended, is_local, process_tag
from wurl.registry.home import home

FILE = "servers.json"
USUAL_MLFLOW_UI = "http://127.0.0.1:5000"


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


def mlflow_ui(store_uri: str) -> str:
    """Where a browser finds that store."""
    from wurl.registry.store import is_server

    if not is_server(store_uri):
        return find("mlflow") or USUAL_MLFLOW_UI
    scheme, _, rest = store_uri.rstrip("/").partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}"  # without any password
