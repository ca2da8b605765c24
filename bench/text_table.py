"""Rows of text in aligned columns."""

from collections.abc import Sequence


def table(lines: Sequence[Sequence[str]], text_columns: int, heading_lines: int = 1) -> str:
    """Columns with nothing under the heading are left out."""
    kept = [i for i in range(len(lines[0])) if any(line[i] for line in lines[heading_lines:])]
    widths = {i: max(len(line[i]) for line in lines) for i in kept}
    return "\n".join(
        "  ".join(
            line[i].ljust(widths[i]) if i < text_columns else line[i].rjust(widths[i]) for i in kept
        ).rstrip()
        for line in lines
    )
