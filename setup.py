"""Builds every ``.pyx`` file in ``dfconf/_native``; the metadata is in ``pyproject.toml``."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("DFCONF_CHECKED") == "1"
SANITIZE = ["-fsanitize=address", "-fno-omit-frame-pointer"] if CHECKED else []
# Fused multiply-adds would make the last digits depend on the processor.
OPTIMIZE = ["-O1" if CHECKED else "-O3", "-g1", "-ffp-contract=off", "-fno-math-errno"]

# The code for memoryviews is most of every module, so it is compiled once and shared.
SHARED = "dfconf._native._cyutility"

sources = {f"dfconf._native.{p.stem}": [p.as_posix()] for p in Path("dfconf/_native").glob("*.pyx")}
extensions = [
    Extension(
        name,
        files,
        extra_compile_args=[] if sys.platform == "win32" else OPTIMIZE + SANITIZE,
        extra_link_args=SANITIZE,
    )
    for name, files in sorted((sources | {SHARED: []}).items())
]

setup(
    ext_modules=cythonize(
        extensions,
        # cythonize does not notice changed directives, so each kind of build has its own folder.
        build_dir="build/checked" if CHECKED else "build/cython",
        shared_utility_qualified_name=SHARED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
