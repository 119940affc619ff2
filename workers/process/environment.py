"""The explicit environment of commands: what is inherited, and what is never written down."""

import re
from collections.abc import Mapping

_MATTERS = re.compile(
    r"PATH|HOME|USER|LOGNAME|TZ|VIRTUAL_ENV|PYTHONPATH|CONDA_PREFIX|CONDA_BUILD_SYSROOT"
    r"|LD_LIBRARY_PATH|LIBRARY_PATH|CPATH|(C|CPLUS)_INCLUDE_PATH|PKG_CONFIG_PATH"
    r"|MODULEPATH|MODULESHOME|LOADEDMODULES|_LMFILES_|LD_RUN_PATH|NLSPATH|NVHPC|PETSC_ARCH"
    # What modules say of a package's place, and of its licence.
    r"|\w+ROOT|\w+_(HOME|DIR|PREFIX|PATH|BASE|INC|INCLUDE|INCDIR|LIBS?|LIBDIR)|EB(ROOT|VERSION)\w+"
    r"|\w*LICEN[CS]E\w*"
    r"|(LMOD|CRAY|CRAYPE|PE|OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|OMPI|OPAL|PRTE|PMIX_MCA|MPICH|HYDRA"
    r"|I_MPI|UCX|FI|GFORTRAN|FORT|FOR|NVCOMPILER|QEMU)_\w+|XL[A-Z]+OPTS|F_UFMTENDIAN|FTN_X86_64"
    r"|CUDA_VISIBLE_DEVICES|GLIBC_TUNABLES"
)
_OF_THE_SESSION = re.compile(
    r"(XDG|SWEEPYARD|PREFECT|RAY|CI|GITHUB|RUNNER|GIT|SLURM|PBS|LSB|SGE|FLUX|VSCODE)_\w+"
    r"|OMP_NUM_THREADS"
)
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|(^|_)(KEY|PASS)(_|$)|APIKEY", re.I)
_PASSWORD_IN_URL = re.compile(r"://[^/\s]*:[^/\s]*@")


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or _PASSWORD_IN_URL.search(value))


def inherited(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the part of the user's environment that finds tools or can change a result."""
    kept = {
        name: value
        for name, value in sorted(environment.items())
        if _MATTERS.fullmatch(name)
        and not _OF_THE_SESSION.fullmatch(name)
        and not is_secret(name, value)
    }
    # One locale, so that numbers and compilers' messages are spelled one way.
    return kept | {"LC_ALL": "C.UTF-8"}
