"""Fail on a link in the README or docs/ that leads nowhere, and on a page that the README omits."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page: Path) -> set[str]:
    titles = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def faults() -> Iterator[str]:
    readme, pages = Path("README.md"), [Path("CHANGELOG.md"), *sorted(Path("docs").glob("*.md"))]
    for page in (readme, *pages):
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page}: {link} leads nowhere"
    listed = re.findall(r"^\| \[[^]]+\]\((.*?)\)", prose(readme), flags=re.M)
    yield from (f"{readme}: its table lacks {page}" for page in pages if str(page) not in listed)


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
