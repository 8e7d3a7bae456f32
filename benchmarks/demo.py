"""`wurl run` as a new user meets it: from an empty store, timed from outside."""

import json
import subprocess
import sys
import time
from pathlib import Path

from common import SEEDS, Table, scratch_home

table = Table("Seed", "In all (s)", "Of which training (s)", "Nearest WD", "Closest pair", "DSR", "Controller's return")
for seed in sys.argv[1:] or SEEDS:
    with scratch_home() as environment:
        command = [str(Path(sys.executable).with_name("wurl")), "run", "--seed", str(seed), "--json"]
        start = time.perf_counter()
        result = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
        seconds = time.perf_counter() - start
    skills, training = result["library"]["scores"], sum(half["seconds"] for half in result.values())
    figures = skills["nearest_wd"], skills["closest_pair_wd"], f"{skills['dsr']:.3f}"
    table.row(seed, seconds, training, *figures, result["controller"]["scores"]["return"])
