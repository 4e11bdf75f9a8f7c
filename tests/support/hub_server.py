"""A stand-in for the Hub, on the loopback address: git for small files, LFS for the rest. Models
can only be read, and there are no Xet transfers."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from huggingface_hub import constants

TOKEN = "hf_" + "Stand" * 6 + "inAB"
_LARGE = (".parquet", ".safetensors", ".png")
_KIND = "(datasets|models)"
_REPO = r"(?P<name>[^/]+/[^/]+)"


@dataclass
class Repository:
    is_private: bool
    commits: dict = field(default_factory=dict)  # by id, the files' bytes by path

    def __post_init__(self):
        self.commit({".gitattributes": b"*.parquet filter=lfs\n"})

    def commit(self, files):
        self.head = hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()
        self.commits[self.head] = files

    @property
    def files(self):
        return self.commits[self.head]


class Hub:
    def __init__(self):
        self.repositories, self.large, self.url = {}, {}, None
        self.received = []  # the paths of every commit
        self.listed = []  # every path that an answer has named
        self.fetched = []
        self.commits_left = None  # before it starts to refuse them
        self.mangle = lambda path, data: data

    def answer(self, method, path, query, body):
        for pattern, handler in {
            "POST /api/repos/create": self._create,
            "POST /api/validate-yaml": lambda body: (200, {}),
            f"POST /api/datasets/{_REPO}/preupload/main": self._preupload,
            f"POST /api/datasets/{_REPO}/commit/main": self._commit,
            rf"POST /datasets/{_REPO}\.git/info/lfs/objects/batch": self._batch,
            "PUT /large/(?P<oid>.+)": self._put,
            f"GET /api/{_KIND}/{_REPO}/tree/(?P<at>[^/]+)(/(?P<folder>.+))?": partial(
                self._tree, query
            ),
            f"GET /api/{_KIND}/{_REPO}(/revision/(?P<at>.+))?": partial(self._about, query),
            f"(GET|HEAD) (/datasets)?/{_REPO}/resolve/(?P<at>[^/]+)/(?P<path>.+)": self._resolve,
        }.items():
            if found := re.fullmatch(pattern, f"{method} {path}"):
                given = found.groupdict()
                if "name" in given and given["name"] not in self.repositories:
                    return 404, {"error": "no repository"}, {"X-Error-Code": "RepoNotFound"}
                if "at" in given and given["at"] in (None, "main"):
                    given["at"] = self.repositories[given["name"]].head
                return handler(body, **given)
        return 404, {"error": "no such route"}

    def _create(self, body):
        asked = json.loads(body)
        name = f"{asked['organization']}/{asked['name']}"
        status = 409 if name in self.repositories else 200
        is_private = asked.get("private") or asked.get("visibility") == "private"
        self.repositories.setdefault(name, Repository(bool(is_private)))
        return status, {"url": f"{self.url}/datasets/{name}"}

    def _about(self, query, body, name, at):
        about = {"id": name, "sha": at, "private": self.repositories[name].is_private}
        if "expand" in query:
            return 200, {key: about[key] for key in ("id", *query["expand"])}
        self.listed += (paths := list(self.repositories[name].commits[at]))
        return 200, about | {"siblings": [{"rfilename": path} for path in paths]}

    def _tree(self, query, body, name, at, folder):
        def entry(path, data):
            large = {"oid": _etag(path, data), "size": len(data), "pointerSize": 130}
            known = {"oid": "0" * 40, "lfs": large} if path.endswith(_LARGE) else {}
            return {"type": "file", "path": path, "size": len(data), "oid": large["oid"]} | known

        start, entries = f"{folder}/" if folder else "", {}
        depth = None if query["recursive"][0].lower() == "true" else 1
        for path, data in self.repositories[name].commits[at].items():
            parts = path.removeprefix(start).split("/") if path.startswith(start) else []
            for each in accumulate(parts[:depth], "{}/{}".format):
                directory = {"type": "directory", "path": start + each, "oid": "0" * 40}
                entries[start + each] = entry(path, data) if start + each == path else directory
        if folder and not entries:
            return 404, {"error": "no folder"}, {"X-Error-Code": "EntryNotFound"}
        self.listed += entries
        return 200, list(entries.values())

    def _preupload(self, body, name):
        paths = (file["path"] for file in json.loads(body)["files"])
        modes = ((path, "lfs" if path.endswith(_LARGE) else "regular") for path in paths)
        return 200, {
            "files": [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in modes]
        }

    def _batch(self, body, name):
        def action(each):
            upload = {"actions": {"upload": {"href": f"{self.url}/large/{each['oid']}"}}}
            return each | ({} if each["oid"] in self.large else upload)

        return 200, {"objects": list(map(action, json.loads(body)["objects"]))}

    def _put(self, body, oid):
        self.large[oid] = body
        return 200, {}

    def _commit(self, body, name):
        if self.commits_left is not None:
            if not self.commits_left:
                return 429, {"error": "too many commits"}
            self.commits_left -= 1
        repository = self.repositories[name]
        files = dict(repository.files)
        for line in map(json.loads, body.splitlines()[1:]):
            kind, value = line["key"], line["value"]
            if kind == "deletedFile":
                del files[value["path"]]
                continue
            data = (
                base64.b64decode(value["content"]) if kind == "file" else self.large[value["oid"]]
            )
            files[value["path"]] = self.mangle(value["path"], data)
            self.received.append(value["path"])
        repository.commit(files)
        url = f"{self.url}/datasets/{name}/commit/{repository.head}"
        return 200, {"commitOid": repository.head, "commitUrl": url}

    def _resolve(self, body, name, at, path):
        if (data := self.repositories[name].commits[at].get(path)) is None:
            return 404, {"error": "no file"}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": at}
        self.fetched.append(path)
        return 200, data, {"X-Repo-Commit": at, "ETag": f'"{_etag(path, data)}"'}


def _etag(path, data):
    if path.endswith(_LARGE):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(f"blob {len(data)}\0".encode() + data).hexdigest()


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        address = urlsplit(self.path)
        asked = self.command, unquote(address.path), parse_qs(address.query), body
        if self.headers.get("Authorization") == f"Bearer {TOKEN}" or self.command == "PUT":
            status, content, *headers = self.server.hub.answer(*asked)
        else:
            status, content, headers = 401, {"error": "Invalid credentials"}, []
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(data)), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def log_message(self, *arguments):
        pass


@contextmanager
def loopback_hub(cache):
    """While it lasts, it is the only address that the Hub's library has."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        hub = server.hub = Hub()
        hub.url = f"http://127.0.0.1:{server.server_port}"
        patch.setenv("HF_TOKEN", TOKEN)
        for name, value in {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            patch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            server.shutdown()
