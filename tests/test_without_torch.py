import subprocess
import sys

PROGRAM = """
import sys
sys.modules["torch"] = None
import fastbandit as fb
from fastbandit import reproduce
reproduce.descriptions()
fb.play_episodes(fb.TabularHyperAgent(5, 2), fb.DeepSea(2), 1)
fb.QuadraticBandit().pull(0)
import fastbandit.neural
"""


def test_only_the_neural_package_needs_it_and_says_so():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert "line 9, in <module>" in result.stderr
    assert result.stderr.endswith("ImportError: this needs torch: install fastbandit[neural]\n")
