"""The manual's samples that are files: `python tests/manual.py PAGE` writes them out here.

Such a sample opens with a comment that gives its path. If that file exists, it is added to.
"""

import re
import sys
from pathlib import Path

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PATH = re.compile(r"(?:#|//) (\S+\.\w+)\n")

if __name__ == "__main__":
    for _, code in BLOCK.findall(Path(sys.argv[1]).read_text()):
        if named := PATH.match(code):
            with open(named[1], "a") as file:
                file.write(code)
