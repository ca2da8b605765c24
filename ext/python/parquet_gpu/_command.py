"""The parquet-gpu command that pip installs. It becomes the script beside the extension."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these two, and the next program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    script = os.path.join(os.path.dirname(os.path.abspath(__file__)), "parquet-gpu")
    os.execv("/bin/sh", ["sh", script, *sys.argv[1:]])
