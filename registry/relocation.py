"""MLflow records where artifacts are by absolute path, so a store that has moved needs those rewritten."""

import sqlite3
from contextlib import closing
from pathlib import Path

LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def relocate(database: Path, old: str, new: str) -> None:
    """In one transaction, make every location in the folder `old` point into `new`."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        for table, columns in LOCATIONS.items():
            for column in columns:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )
