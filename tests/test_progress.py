"""The progress bar."""

import subprocess
import sys


def test_a_progress_bar_starts_no_resource_tracker():
    script = (
        "import sys; from uavpipe.support.progress import progress_bar; progress_bar('a', 1, False); "
        "print('multiprocessing.resource_tracker' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
