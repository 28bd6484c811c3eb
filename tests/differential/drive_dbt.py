"""Runs in dbt's own environment: several commands for the price of one start."""

import json
import sys

from dbt.cli.main import dbtRunner

outcomes = []
for arguments in json.loads(sys.argv[1]):
    outcome = dbtRunner().invoke(arguments)
    if outcome.exception:
        raise outcome.exception
    outcomes.append(outcome.result if isinstance(outcome.result, list) else None)
print(json.dumps(outcomes))
