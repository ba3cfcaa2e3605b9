"""Records demo/run.json.zst, which `graphview --demo` opens.

usage: record_demo.py GRAPHVIEW PYTHON

PYTHON must have torch. Needs zstd. The paths of this machine are replaced by neutral ones.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

DEMO = Path(__file__).resolve().parents[1] / "demo"


def prefixes(python: str) -> list[str]:
    """Where the environment lies, and where the interpreter's own library does."""
    asked = [python, "-c", "import sys; print(sys.prefix); print(sys.base_prefix)"]
    return subprocess.check_output(asked, text=True).splitlines()


def main() -> None:
    program, python = Path(sys.argv[1]).absolute(), sys.argv[2]
    with tempfile.TemporaryDirectory() as scratch:
        capture = Path(scratch, "run.json")
        variables = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": f"{scratch}/cache", "OMP_NUM_THREADS": "1"}
        command = [str(program), "run", "--values", "--time", "-o", str(capture), "--", python, "train.py"]
        subprocess.run(command, cwd=DEMO, env=variables, check=True)
        environment, interpreter = prefixes(python)
        neutral = {
            str(DEMO): "/demo",
            f"{scratch}/cache": "/tmp/torchinductor_user",
            environment: "/home/user/venv",
            interpreter: "/usr",
        }
        text = capture.read_text()
    for own, other in neutral.items():
        text = text.replace(own, other)
    # In its comments, torch cuts a path's start.
    text = re.sub(r"# \S*/train\.py:", "# /demo/train.py:", text)
    subprocess.run(["zstd", "-19", "-q", "-f", "-o", DEMO / "run.json.zst"], input=text.encode(), check=True)


if __name__ == "__main__":
    main()
