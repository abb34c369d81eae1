"""The same two loops, called from Python, Cython, C and Numba.

`plain(agent, means, flips, arms)` plays coins until the agent is done, and returns its answer or
-1. `linear(agent, features, means, flips, arms)` shows the agent the same rows each round; a
single row is a PerArm's context. Both write their choices to `arms`.
"""

import ctypes
import importlib.util
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import fastbandit as fb
import fastbandit_core

HERE = Path(__file__).parent


def plain(agent, means, flips, arms):
    for i in range(len(flips)):
        if agent.done:
            break
        arm = arms[i] = agent.select()
        agent.update(arm, flips[i] < means[arm])
    return agent.recommend() if agent.done else -1


def options(agent, features, means, flips, arms):
    for i in range(len(flips)):
        arm = arms[i] = agent.select(features)
        agent.update(features[arm], flips[i] < means[arm])


def context(agent, features, means, flips, arms):
    for i in range(len(flips)):
        arm = arms[i] = agent.select(features[0])
        agent.update(arm, features[0], flips[i] < means[arm])


def python_callers(prepare=lambda function: function):
    for_options, for_context = prepare(options), prepare(context)

    def linear(agent, *arrays):
        (for_context if isinstance(agent, fb.PerArm) else for_options)(agent, *arrays)

    return SimpleNamespace(plain=prepare(plain), linear=linear)


def numba_callers():
    import numba

    import fastbandit.integrations.numba  # noqa: F401

    return python_callers(numba.njit)


def compile_library(source, target, compiler="cc", include=None):
    includes = [f"-I{include or fb.get_include()}", f"-I{sysconfig.get_path('include')}"]
    link = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else []
    language = ["-x", "c++"] if compiler == "c++" else []
    flags = ["-O2", "-shared", "-fPIC", *includes, *link, *language]
    subprocess.run([compiler, *flags, source, "-o", target], check=True)
    return str(target)


def cython_callers(folder):
    packages = Path(fastbandit_core.__file__).parents[1]
    translate = [sys.executable, "-m", "cython", "-I", packages, "-o", folder / "cython_caller.c"]
    subprocess.run(
        [*translate, "--module-name", "cython_caller", HERE / "cython_caller.pyx"], check=True
    )
    library = compile_library(folder / "cython_caller.c", folder / "cython_caller.so")
    spec = importlib.util.spec_from_file_location("cython_caller", library)
    module = sys.modules["cython_caller"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def c_callers(folder, compiler="cc", include=None):
    path = compile_library(HERE / "c_caller.c", folder / f"{compiler}.so", compiler, include)
    with_gil, without_gil = ctypes.PyDLL(path), ctypes.CDLL(path)
    with_gil.start()
    with_gil.open_agent.restype = ctypes.c_void_p

    def convert(value):
        if isinstance(value, np.ndarray):
            return ctypes.c_void_p(value.ctypes.data)
        if isinstance(value, int | float):
            return ctypes.c_ssize_t(value) if isinstance(value, int) else ctypes.c_double(value)
        return value and ctypes.c_void_p(with_gil.open_agent(ctypes.py_object(value)))

    def call(name, *arguments):
        function = getattr(without_gil, name)
        function.restype = ctypes.c_ssize_t
        return function(*map(convert, arguments))

    return SimpleNamespace(
        call=call,
        plain=lambda *arguments: call("plain", *arguments, len(arguments[-1])),
        linear=lambda agent, rows, *rest: call(
            "linear", agent, rows, *rest, len(rest[-1]), len(rows)
        ),
    )
