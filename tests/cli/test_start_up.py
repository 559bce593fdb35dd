"""Starting a command imports no slow library that it may not need."""

import subprocess
import sys

SLOW = ["scipy.stats", "scipy.optimize", "scipy.interpolate", "scipy.ndimage", "scipy.linalg", "scipy.cluster"]
SLOW += ["matplotlib", "bs4", "torch", "pyarrow", "huggingface_hub", "openai", "anthropic", "fastapi"]
CODE = """
import sys
import askance.cli
print(*sys.modules)
askance.bias, askance.report, askance.import_study, askance.stimuli, askance.rank, askance.realism, askance.compare
print(*sys.modules)
"""


def test_the_help_needs_no_numpy_and_an_audit_starts_without_the_slow_libraries():
    output = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True, check=True).stdout
    for_help, for_audits = (set(line.split()) for line in output.splitlines())
    assert "askance.cli" in for_help
    assert "numpy" not in for_help
    assert "polars" in for_audits
    assert for_audits.intersection(SLOW) == set()
