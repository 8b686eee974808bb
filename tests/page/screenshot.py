"""Takes the README's picture: python -m tests.page.screenshot"""

import re
import subprocess
import sys
from pathlib import Path

from tests.page.browser import Tab, launched

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "page.png"


def main():
    command = [sys.executable, "-m", "streamdetect", "demo", "--set", "http.port=0"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with launched() as browser, subprocess.Popen(command, **pipes) as demo:
        try:
            url = re.search(r"http://\S+", next(line for line in demo.stderr if "http://" in line))[0]
            next(line for line in demo.stderr if "Scored" in line)
            tab = Tab(browser).open(url, height=915)
            tab.page.wait_for_timeout(8_000)  # Until the page has all of the history.
            tab.drawn("#stack")
            tab.page.screenshot(path=PICTURE)
            tab.leave()
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
