"""Build with `python setup.py build_ext --inplace`, then run `python main.py`."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import fastbandit as fb

headers = [fb.get_include()]
setup(
    packages=[],
    ext_modules=[
        *cythonize([Extension("route_cython", ["route_cython.pyx"], include_dirs=headers)]),
        Extension("route_c", ["route_c.c"], include_dirs=headers),
    ],
)
