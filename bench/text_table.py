"""Rows of text in aligned columns."""

from collections.abc import Sequence


def table(lines: Sequence[Sequence[str]], text_columns: int) -> str:
    """The first line is the heading. Columns with nothing under it are left out."""
    kept = [i for i in range(len(lines[0])) if any(line[i] for line in lines[1:])]
    widths = {i: max(len(line[i]) for line in lines) for i in kept}
    return "\n".join(
        "  ".join(
            line[i].ljust(widths[i]) if i < text_columns else line[i].rjust(widths[i]) for i in kept
        ).rstrip()
        for line in lines
    )
