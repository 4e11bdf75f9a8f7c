"""Start a real server on a loopback port, and read its pages with a parser."""

import http.client
import socket
import threading
from contextlib import closing, contextmanager
from html.parser import HTMLParser
from urllib.parse import urlencode

import uvicorn

from eps_dagster.dashboard.server import dashboard_app

HOSTILE = "<script>document.title='ran'</script><img src=x id=injected>{{7*191}}![x](/y) **z**"
PET = "<i id=injected>/../'\"&%"  # the name of a cell
DAGSTER = "http://127.0.0.1:3000"  # only ever linked to


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text, self.rows, self._cells = [], "", [], None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self._cells = self.rows[-1]
            self._cells.append("")

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._cells[-1], self._cells = self._cells[-1].strip(), None

    def handle_data(self, data):
        self.text += data
        if self._cells is not None:
            self._cells[-1] += data

    def links(self, holding=""):
        urls = (each.get("href") or each.get("src") for _, each in self.elements)
        return [url for url in urls if url and holding in url]

    @property
    def words(self):
        return " ".join(self.text.split())

    @property
    def has_injected_markup(self):
        return any(tag == "script" or each.get("id") == "injected" for tag, each in self.elements)


class Visitor:
    def __init__(self, port):
        self.port = port

    def fetch(self, path, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def follow(self, path):
        response = self.fetch(path)
        assert response.status == 200, f"{path}: {response.body[-400:]}"
        return Page(response.body.decode())

    def page(self, page, /, **parameters):
        return self.follow(path_of(page, **parameters))


def path_of(page, /, study="tone", **parameters):
    return f"/study/{study}/{page}?{urlencode(parameters)}"


@contextmanager
def serving(workspace):
    server = uvicorn.Server(uvicorn.Config(dashboard_app(workspace, DAGSTER), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def revise(lab, **settings):
    """Change the study file, and leave its bank alone."""
    bank = lab.workspace.studies_folder / "tone.csv"
    rows = bank.read_bytes()
    path = lab.write(**{"draws": {"grid": 2}, **settings})
    path.with_suffix(".csv").write_bytes(rows)
