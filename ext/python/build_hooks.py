"""Hatchling's hook: make builds the package's files, and the wheel is tagged by what they need."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_GLIBC_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")


def _make(root: str, *arguments: str) -> None:
    if sys.platform != "linux":
        raise SystemExit("parquet_gpu runs on Linux only.")
    if not shutil.which("make"):
        raise SystemExit("Building parquet_gpu needs make, gcc and g++: see docs/building.md.")
    environment = {**os.environ, "INSTALL_PACKAGES": "0"}
    result = subprocess.run(
        ["make", "--no-print-directory", *arguments],
        cwd=root,
        env=environment,
        close_fds=False,  # those of an outer make's job server
    )
    if result.returncode:
        raise SystemExit("The extension could not be built: make's messages above say why.")


def _platform_tag(libraries: list[str]) -> str:
    """manylinux, at the newest glibc that the libraries ask for, if they ask for nothing else."""
    machine = sysconfig.get_platform().removeprefix("linux-").replace("-", "_")
    text = subprocess.check_output(
        ["readelf", "--wide", "--dynamic", "--version-info", *libraries],
        env={**os.environ, "LC_ALL": "C"},
        text=True,
    )
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", text)
    names = re.findall(r"Name: GLIBC_(\S+)", text.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36"))
    minors = [int(name.split(".")[1]) for name in names if name.startswith("2.")]
    if not names or len(minors) < len(names) or not all(map(_GLIBC_LIBRARY.fullmatch, needed)):
        return f"linux_{machine}"
    return f"manylinux_2_{max(17, *minors)}_{machine}"


class ExtensionHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise SystemExit(
                "There is no editable install: run make, then put ext/python on PYTHONPATH and "
                "the path of parquet_gpu.so in PARQUET_GPU_LIBRARY."
            )
        self._folder = tempfile.TemporaryDirectory()
        _make(self.root, "wheel-files", f"WHEEL_FOLDER={self._folder.name}")
        paths = sorted(entry.path for entry in os.scandir(self._folder.name))
        for path in paths:
            build_data["force_include"][path] = f"parquet_gpu/{os.path.basename(path)}"
        libraries = [path for path in paths if path.endswith(".so")]
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform_tag(libraries)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
