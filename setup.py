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

extensions = [
    Extension(
        f"dfconf._native.{source.stem}",
        [source.as_posix()],
        extra_compile_args=[] if sys.platform == "win32" else OPTIMIZE + SANITIZE,
        extra_link_args=SANITIZE,
    )
    for source in sorted(Path("dfconf/_native").glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        # cythonize does not notice changed directives, so each kind of build has its own folder.
        build_dir="build/checked" if CHECKED else "build/cython",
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
