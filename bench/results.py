"""The file of results: what was measured on, and a list of results."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

Document = dict[str, Any]


def save(document: Document, path: Path | None) -> None:
    if path:
        draft = path.with_name(path.name + ".draft")
        draft.write_text(json.dumps(document) + "\n")
        draft.replace(path)


def merge(paths: Sequence[Path]) -> Document:
    """Of two results for the same case, data and engine, the later file's is kept. Machines that
    differ from the last one are listed in `other_machines`."""
    documents = [json.loads(path.read_text()) for path in paths]
    results: dict[tuple[str, str, str, int], Any] = {}
    others: list[Document] = []
    for path, document in zip(paths, documents, strict=True):
        if document["scale"] != documents[0]["scale"]:
            raise ValueError(f"{path} and {paths[0]} were measured at different scales")
        for machine in (*document.get("other_machines", []), document["machine"]):
            others += [machine] * (machine not in [*others, documents[-1]["machine"]])
        # A case that failed as a whole is forgotten once it has run again.
        again = {result["case"] for result in document["results"]}
        results = {k: r for k, r in results.items() if r["engine"] != "all" or k[0] not in again}
        for result in document["results"]:
            results[result["case"], result["data"], result["engine"], result["rows"]] = result
    spent = {part: s for document in documents for part, s in document["part_seconds"].items()}
    merged = {"other_machines": others, "part_seconds": spent, "results": list(results.values())}
    return {**documents[-1], **merged}
