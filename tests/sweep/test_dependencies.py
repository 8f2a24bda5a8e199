"""A row is of the code that it names: each kernel has its own modules, and resume=true sees every edit."""

import os
import shutil
import subprocess

import numpy as np
import pytest

from tests.support import INDEX, SIGNATURE, Shared

BY_FACTOR = f"{SIGNATURE} {{ {INDEX} if (i < n) y[i] = FACTOR * x[i]; }}"
IMPORTS = {
    "at the top": "import utils\ndef reference(x): return utils.FACTOR * x",
    "in the function": "def reference(x):\n    from utils import FACTOR\n    return FACTOR * x",
    "from a package": "from helpers.utils import FACTOR\ndef reference(x): return FACTOR * x",
    "by its own path": "import sys; sys.path.append(__file__ + '.d'); import far\nreference = lambda x: far.FACTOR * x",
}


def rewrite(path, text):
    """In the same second and at the same length, which Python's bytecode cache takes for no change."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("way", IMPORTS)
def test_each_kernel_has_its_own_modules(project, way):
    project.write("utils.py", "FACTOR = 4")
    for name, factor in (("a", 2), ("b", 3)):
        project.kernel(name=name, reference=f"{name}/reference.py:reference")
        project.write(f"conf/kernel/{name}/reference.py", IMPORTS[way])
        for module in ("utils.py", "helpers/utils.py", "reference.py.d/far.py"):
            project.write(f"conf/kernel/{name}/{module}", f"FACTOR = {factor}")
    process = project.spawn("-m", "runner", "-m", "kernel=a,b", "size=10,20", "backend=emulator")
    lines = [line.split()[1:3] for line in process.communicate()[0].splitlines() if line.startswith("[")]
    assert lines == [["ok", "a"], ["wrong", "b"]] * 2


def test_an_edit_is_seen_by_the_next_call_and_by_the_next_point(project):
    project.kernel(python=IMPORTS["at the top"])
    utils = project.write("conf/kernel/utils.py", "FACTOR = 2")
    assert project.run().status == "ok"
    rewrite(utils, "FACTOR = 3")
    assert project.run().status == "wrong"
    project.kernel(python=IMPORTS["at the top"] + f"\nopen({str(utils)!r}, 'w').write('FACTOR = 2')")
    before, after = project.sweep(block=[64, 128])
    assert (before.status, after.status) == ("wrong", "ok") and before.source_hash != after.source_hash


def resumes_until(project, edit):
    first = project.run(resume=True)
    assert first.status == "ok" and project.run(resume=True).run_id == first.run_id
    edit()
    assert project.run(resume=True).status == "wrong"
    return list(first.depends_on)


@pytest.mark.parametrize("way", ["flag", "macro", "system"])
def test_resume_sees_a_header_that_only_the_compiler_finds(anywhere, monkeypatch, way):
    header = anywhere.write("far/factor.h", "#define FACTOR 2")
    include = f'#define HEADER "{header}"\n#include HEADER' if way == "macro" else "#include <factor.h>"
    anywhere.kernel(f"{include}\n{BY_FACTOR}", flags=[f"-I{header.parent}"] if way == "flag" else None)
    if way == "system":
        monkeypatch.setenv("CPLUS_INCLUDE_PATH", str(header.parent))
    depends_on = resumes_until(anywhere, lambda: rewrite(header, "#define FACTOR 3"))
    assert depends_on == ["../../far/factor.h", "k.cu", "k.py"]


def test_resume_sees_a_module_and_a_file_that_the_python_reads(project):
    python = """
        import utils
        def reference(x):
            print("ran", file=open("log", "a"))
            return (utils.FACTOR + np.load("offset.npy")) * x
        """
    project.kernel(python=python)
    utils = project.write("conf/kernel/utils.py", "FACTOR = 2")
    np.save("offset.npy", 0)
    assert {"utils.py", "../../offset.npy"} < set(resumes_until(project, lambda: rewrite(utils, "FACTOR = 3")))
    rewrite(utils, "FACTOR = 2")
    resumes_until(project, lambda: np.save("offset.npy", 1))


def test_resume_follows_a_project_that_is_copied(project, monkeypatch):
    project.kernel(f'#include "factor.h"\n{BY_FACTOR}')
    project.write("conf/kernel/factor.h", "#define FACTOR 2")
    first = project.run()
    for folder in ("conf", "outputs"):
        shutil.copytree(folder, f"copy/{folder}")
    monkeypatch.chdir("copy")
    assert project.run(resume=True).run_id == first.run_id
    project.write("copy/conf/kernel/factor.h", "#define FACTOR 3")
    assert project.run(resume=True).status == "wrong"


def test_a_row_that_was_not_sanitized_does_not_satisfy_sanitize(project):
    project.kernel()
    plain = project.run()
    sanitized = project.run(resume=True, sanitize=True)
    assert (plain.sanitized, sanitized.sanitized) == (False, True)
    assert project.run(resume=True).run_id == sanitized.run_id
    project.run()
    assert project.run(resume=True, sanitize=True).run_id == sanitized.run_id


CALLS_A_LIBRARY = f"""
extern "C" float factor();
__global__ void k(const float* x, float* y, int n, float by) {{ {INDEX} if (i < n) y[i] = by * x[i]; }}
void run(const float* x, float* y, int n) {{ k<<<n / 64 + 1, 64>>>(x, y, n, factor()); }}"""


def build_library(folder, factor, *names):
    folder.mkdir(exist_ok=True)
    # The template's static makes the shared library one that cannot be unloaded.
    source = f'template <int> inline float held = {factor};\nextern "C" float factor() {{ return held<0>; }}'
    commands = {
        "factor.o": ["g++", "-std=c++17", "-fPIC", "-c", "-x", "c++", "-", "-o", "factor.o"],
        "libfactor.a": ["ar", "rcs", "libfactor.a", "factor.o"],
        "libfactor.so": ["g++", "-shared", "factor.o", "-o", "libfactor.so"],
    }
    for name in ("factor.o", *names):
        (folder / name).unlink(missing_ok=True)
        subprocess.run(commands[name], input=source, text=True, cwd=folder, check=True)


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        ("factor.o", "factor.o", {"flags": ["@/factor.o"]}),
        ("libfactor.a", "libfactor.a", {"flags": ["--options-file @/options"]}),
        ("libfactor.so", "libfactor.so", {"flags": ["-L@", "-Xlinker=-rpath=@"], "link": ["factor"]}),
        ("libfactor.a", "libfactor.so", {"flags": ["-L @", "-Xlinker=-rpath=@", "-lfactor"]}),
    ],
    ids=["an object", "an archive that only the linker finds", "a shared library", "one that takes another's place"],
)
def test_the_cache_and_resume_see_a_rebuilt_library(anywhere, before, after, fields):
    build_library(folder := anywhere.root / "lib", 2, before)
    anywhere.write("lib/options", f"-L{folder} -lfactor")
    fields = fields | {"flags": [flag.replace("@", str(folder)) for flag in fields["flags"]]}
    anywhere.kernel(CALLS_A_LIBRARY, steps=[{"call": "run", "args": ["x", "y", "n"]}], **fields)
    assert f"../../lib/{before}" in resumes_until(anywhere, lambda: build_library(folder, 3, after))


@pytest.mark.parametrize("variable", ["NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "INCLUDES"])
def test_the_cache_and_resume_see_the_compilers_environment(project, monkeypatch, variable):
    project.kernel(Shared(f"#ifndef FACTOR\n#define FACTOR 2\n#endif\n{BY_FACTOR}"))
    resumes_until(project, lambda: monkeypatch.setenv(variable, "-DFACTOR=3"))


def test_the_cache_and_resume_see_a_header_that_takes_anothers_place(project):
    project.write("far/factor.h", "#define FACTOR 2")
    project.kernel(f"#include <factor.h>\n{BY_FACTOR}", flags=[f"-I{project.root}/near", f"-I{project.root}/far"])
    resumes_until(project, lambda: project.write("near/factor.h", "#define FACTOR 3"))
