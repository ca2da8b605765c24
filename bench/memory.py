"""Peak memory on a set and on ten times as much, which is links to the same files."""

from dataclasses import dataclass
from functools import partial

import engines
import workloads
from trial import Case, Trial
from workers import Worker
from workloads import Query

TIMES = 10


@dataclass(frozen=True, kw_only=True)
class Growth(Case):
    """The query's answer is one number that grows with the data."""

    query: Query

    def measure(self, trial: Trial) -> None:
        self.query.find_answer(trial)
        larger = trial.repeated(TIMES)
        for device in trial.setup.devices:
            worker = Worker()  # a new one, whose resident peak is this case's own
            try:
                for one, count in ((trial, 2), (larger, 1)):
                    where = (one.setup.extension, one.path, device)
                    arguments = (*where, self.query.our_script(), count, None)
                    one.ours(device, partial(worker.call, engines.query_and_peak, *arguments))
            finally:
                worker.close()


CASES: dict[str, list[Case]] = {
    f"memory_{name}": [Growth("orders", codecs=("snappy",), query=workloads.query(name))]
    for name in ("needle", "query_scan")
}
