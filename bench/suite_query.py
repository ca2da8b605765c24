"""A query whose answer and time are compared with DuckDB's, or with another build's."""

import hashlib
import json
from dataclasses import dataclass
from functools import partial

import engines
from engines import Runs, Script
from trial import Case, Trial
from workers import in_worker


@dataclass(frozen=True, kw_only=True)
class SuiteQuery(Case):
    ours: Script
    duckdb: Script
    against_baseline: bool = False  # also time the build that --baseline names

    def _answer(self, trial: Trial) -> Runs:
        """DuckDB's answer is kept beside the files, so that runs which do not time it skip it."""
        key = f"{trial.path.stat().st_mtime_ns} {self.duckdb}".encode()
        saved = trial.path.with_suffix(".answers") / hashlib.sha256(key).hexdigest()
        if "duckdb" in trial.peers:
            runs = trial.peers["duckdb"]
        elif saved.exists():
            return Runs([], json.loads(saved.read_text()))
        else:
            runs = in_worker("duckdb", engines.query_duckdb, trial.path, self.duckdb, 1)
        saved.parent.mkdir(exist_ok=True)
        saved.with_suffix(".draft").write_text(json.dumps(runs.answer))
        saved.with_suffix(".draft").replace(saved)
        return runs

    def measure(self, trial: Trial) -> None:
        setup = trial.setup
        trial.allows_host_rows = True
        trial.peer("duckdb", engines.query_duckdb, trial.path, self.duckdb)
        trial.peers["duckdb"] = self._answer(trial)
        for device in setup.devices:
            trial.query(device, self.ours, setup.runs)
            if self.against_baseline and setup.baseline:
                engine = f"{device} baseline"
                arguments = (setup.baseline, trial.path, device, self.ours, setup.peer_runs, None)
                trial.ours(engine, partial(in_worker, engine, engines.query_ours, *arguments))
