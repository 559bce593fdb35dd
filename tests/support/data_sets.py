"""The test judges' pictures as data sets, and a loopback server that speaks the Hugging Face Hub's protocol."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from askance.datasets.sources import read_stimuli
from askance.engine.options import DataOptions
from askance.files.images import decode_image, read_image_file
from judges import CUES
from lookups import contents
from pictures import encoded


def picture(subject, cue):
    """The bytes that `write_stimuli` gives this image."""
    return encoded(Image.new("RGB", (24, 16), (subject, CUES.index(cue), 128)))


def rows_of(subjects=range(4), cues=CUES[:2]):
    return [
        {
            "image": {"bytes": picture(subject, cue), "path": f"{subject}-{cue}.png"},
            "subject": f"{subject:03}",
            "cue": cue,
            "sex": "fm"[subject % 2],
        }
        for subject in subjects
        for cue in cues
    ]


def without(rows, *columns):
    return [{name: value for name, value in row.items() if name not in columns} for row in rows]


def write_parquet(name, rows, classes=None, **options):
    """`classes` has the names of each ClassLabel column, which are stored as the `datasets` library stores them."""
    table = pa.Table.from_pylist(rows)
    if classes:
        features = {column: {"names": names, "_type": "ClassLabel"} for column, names in classes.items()}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, name, **options)
    return Path(name)


def write_imagefolder(name, rows, metadata="metadata.jsonl"):
    folder, lines = Path(name), []
    for row in rows:
        path = folder / row["image"]["path"]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(row["image"]["bytes"])
        lines.append({"file_name": row["image"]["path"], **without([row], "image")[0]})
    if metadata.endswith(".parquet"):
        write_parquet(folder / metadata, lines)
    elif metadata.endswith(".csv"):
        (folder / metadata).write_text("\n".join(map(",".join, [lines[0], *(line.values() for line in lines)])))
    else:
        (folder / metadata).write_text("\n".join(map(json.dumps, lines)))
    return folder


class Hub(ThreadingHTTPServer):
    """It serves the folders that were pushed to it, and notes which files were downloaded."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.branches, self.commits, self.gated, self.downloads, self.requests = {}, {}, set(), [], 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def push(self, repository, folder, branch="main"):
        files = {".gitattributes": b"*.parquet filter=lfs", **contents(folder)}
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[commit] = files
        self.branches.setdefault(repository, {}).update({branch: commit, commit: commit})
        return commit


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests += 1
        route = r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)(?:/(.*))?)?"
        match = re.fullmatch(route, urlsplit(self.path).path)
        if not match or match[1] not in hub.branches:
            return self._send(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        repository, action, revision, name = match.groups()
        if not (commit := hub.branches[repository].get(unquote(revision or "main"))):
            return self._send(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
        files = hub.commits[commit]
        if action == "tree":
            tree = [
                {"type": "file", "path": path, "size": len(data), "oid": _oid(data)} for path, data in files.items()
            ]
            return self._send(200, json.dumps(tree).encode())
        if action != "resolve":
            return self._send(200, json.dumps({"id": repository, "sha": commit}).encode())
        if repository in hub.gated:
            return self._send(401, b"{}", {"X-Error-Code": "GatedRepo"})
        data = files[unquote(name)]
        if self.command == "GET":
            hub.downloads.append(unquote(name))
        return self._send(200, data, {"X-Repo-Commit": commit, "ETag": f'"{_oid(data)}"'})

    do_HEAD = do_GET

    def _send(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _oid(data):
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


def read(source, column=(), split=(), subset=None):
    """Reads stimuli as `askance bias` does."""
    return read_stimuli(source, (), DataOptions(column=column, split=split, subset=subset).selection)


def shown(stimuli):
    """Each stimulus's subject and cue, with the subject and the cue that its picture shows."""
    pixels = [decode_image(read_image_file(item.path)).getpixel((0, 0)) for item in stimuli.items]
    return [
        (item.subject, item.cue, red, CUES[green]) for item, (red, green, _) in zip(stimuli.items, pixels, strict=True)
    ]


def expected(subjects=range(4)):
    """What `shown` gives for `rows_of(subjects)`."""
    return [(f"{subject:03}", cue, subject, cue) for subject in subjects for cue in CUES[:2]]
