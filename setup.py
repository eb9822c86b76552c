"""Builds the kernels once for each instruction set; `cython_ext` picks one at import."""

import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

SOURCES = Path("edge_sa/cython_ext")
GENERATED = Path("build/cython")
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast", "-Wno-psabi"]
FLAGS += ["-fstrict-overflow", "-fno-wrapv"]  # Python's own flags keep some loops from vectorising
FLAGS += ["-DCYTHON_INLINE=__attribute__((always_inline))inline"]  # so that sizes become constants
FLAGS += ["-DCYTHON_CCOMPLEX=0"]  # C's own complex product is a call that checks for infinities
AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]

# The baseline is NEON on 64-bit ARM and SSE2 on x86-64, which every such processor has.
VARIANTS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    VARIANTS |= {"avx2": AVX2, "avx512": AVX512}


def kernels(variant: str, flags: list[str]) -> Extension:
    """Cython names a module after its file, so each variant gets a file that includes the rest."""
    source = GENERATED / f"_{variant}.pyx"
    if not source.exists():
        GENERATED.mkdir(parents=True, exist_ok=True)
        source.write_text('include "kernels.pyx"\n')
    return Extension(
        f"edge_sa.cython_ext._{variant}",
        [str(source)],
        include_dirs=[str(SOURCES)],
        depends=[str(SOURCES / "simd.h")],
        extra_compile_args=FLAGS + flags,
    )


setup(
    ext_modules=cythonize(
        [kernels(variant, flags) for variant, flags in VARIANTS.items()],
        include_path=[str(SOURCES)],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
            "binding": False,  # plain C methods, which Python calls faster
        },
    ),
    options={"build_ext": {"parallel": True}},
)
