"""Prefect's own server, for its owner alone: `python -m wurl.pipeline.services.prefect_server PORT [--temporary]`."""

import asyncio
import sys

from prefect.server.api.server import create_app
from prefect.server.database import provide_database_interface
from sqlalchemy.exc import DatabaseError

from wurl.pipeline.services.access import serve
from wurl.registry import database
from wurl.registry.home import make_private


def prepare_database() -> None:
    """Make an SQLite database private, and start it afresh if its creation was cut short."""
    interface = provide_database_interface()
    url = interface.database_config.connection_url
    file = database.file_of(url.replace("+aiosqlite", "", 1))
    if not file or ":memory:" in url:
        return
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    file.touch(0o600)
    for part in file.parent.glob(f"{file.name}*"):
        make_private(part)
    if not database.holds_data(file):
        try:
            asyncio.run(interface.create_db())
        except DatabaseError:  # some of Prefect's migrations commit halfway, and cannot run again
            database.erase(file)


if __name__ == "__main__":
    prepare_database()
    serve(create_app(ephemeral="--temporary" in sys.argv, final=True), int(sys.argv[1]))
