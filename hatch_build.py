"""Compiles the loader layer into the wheel, with `cc` or else with Zig's C compiler from PyPI."""

import functools
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = Path(__file__).parent / "autotune" / "capturing" / "layer"
# Loaders unload their layers, while drivers may still call this one back.
FLAGS = "-std=gnu11 -D_GNU_SOURCE -O2 -shared -fPIC -fvisibility=hidden -pthread -Wl,-z,nodelete"
SYSTEM_COMPILER = shlex.split(os.environ.get("CC", "cc"))
ZIG = [sys.executable, "-m", "ziglang", "cc", "-s"]


def compile_layer(compiler, output):
    sources = sorted(FOLDER.glob("c/*.c"))
    subprocess.run([*compiler, *FLAGS.split(), *sources, "-ldl", "-o", output], check=True)


@functools.cache
def system_compiler_works():
    """A machine may have a compiler and lack the C library's headers."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*SYSTEM_COMPILER, "-shared", "-xc", "-", "-o", Path(folder, "test.so")]
        try:
            done = subprocess.run(command, input=b"#include <stdlib.h>", capture_output=True)
        except OSError:
            return False
    return done.returncode == 0


class LayerHook(BuildHookInterface):
    """Only Linux has `autotune run`, so elsewhere the wheel is pure Python."""

    def dependencies(self):
        return ["ziglang"] if sys.platform == "linux" and not system_compiler_works() else []

    def initialize(self, version, build_data):
        if sys.platform != "linux":
            return
        # Beside the sources, where an editable install finds it too. A running program may have
        # the old one loaded, so that is replaced rather than written over.
        draft, library = FOLDER / "draft.so", FOLDER / "layer.so"
        compile_layer(SYSTEM_COMPILER if system_compiler_works() else ZIG, draft)
        draft.replace(library)
        build_data["artifacts"].append(str(library.relative_to(self.root)))
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
