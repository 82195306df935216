"""The reports, opened in Chromium. The data are simulated."""

import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import bayesmod as bm

COLUMN, NAME = "<script>", '<img src="missing.png">$x^$'
QUIET = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def opened(path):
    """The page as the browser built it, its console's messages, and the page's requests."""
    browser = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if browser is None:
        pytest.skip("there is no Chromium on the PATH")
    log = path.with_suffix(".json")
    flags = [*QUIET, f"--user-data-dir={path.with_suffix('.profile')}", f"--log-net-log={log}"]
    flags += ["--no-sandbox"] if os.name == "posix" and os.geteuid() == 0 else []
    arguments = [browser, *flags, "--enable-logging=stderr", "--dump-dom", path.as_uri()]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120, check=True)
    started = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    # The browser's own requests have no initiator, and those of a file have the origin "null".
    requests = [item["url"] for item in started if item.get("initiator") in ("null", "file://")]
    return Page(done.stdout), re.findall(r".*:CONSOLE.*", done.stderr), requests


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    x = np.linspace(-2, 2, 30)
    y = 1 + x + np.random.default_rng(0).normal(0, 0.5, 30)
    table = pd.DataFrame({"x": x, COLUMN: y, "y_sd": 0.5})
    priors = dict.fromkeys("ab", "Normal(0, 3)")
    model = bm.Model(bm.Curve("a + b * x"), bm.observe(COLUMN, sd="y_sd"), priors=priors)
    fits = {NAME: bm.sample(model, table, seed=1, progress=False)}
    fits["other"] = bm.sample(model, table.assign(x=x**3), seed=1, progress=False)
    folder = tmp_path_factory.mktemp("reports")
    bm.write_report(fits[NAME], folder / "fit.html", NAME)
    results = [
        bm.compare(fits, aic=False, progress=False),
        bm.compare_posteriors(fits, table.head(3)),
        bm.score(fits[NAME], table),
    ]
    bm.write_comparison(results, folder / "comparison.html")
    return folder


@pytest.mark.parametrize(("name", "pictures"), [("fit", 6), ("comparison", 4)])
def test_a_report_opens_cleanly_and_keeps_text_as_text(reports, name, pictures):
    page, console, requests = opened(reports / f"{name}.html")
    assert console == [] and requests == []
    assert "script" not in page.tags and page.tags.count("img") == pictures
    assert COLUMN in page.text and NAME in page.text
    assert all(address.startswith("data:") for address in page.addresses)


def test_the_browser_would_show_an_error_and_a_request(tmp_path):
    from http.server import HTTPServer, SimpleHTTPRequestHandler

    with HTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as server:
        address = f"http://127.0.0.1:{server.server_port}/a.png"
        (path := tmp_path / "bad.html").write_text(f'<img src="{address}"><script>oops()</script>')
        _, console, requests = opened(path)
    assert "oops" in " ".join(console) and address in requests
