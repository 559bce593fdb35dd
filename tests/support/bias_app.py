"""The owner's bias audits in the app, as a browser without scripts would use them."""

import html
import io
import re
import threading
import zipfile

from PIL import Image

from judges import CUES, Planted, typical
from pictures import encoded
from serving import problem, until

KIND = {"question": "What are they like?", "favourable": "kind", "unfavourable": "not-kind"}


def photo(subject, cue="base"):
    return encoded(Image.new("RGB", (24, 16), (subject, CUES.index(cue), 128)))


def pairs(subjects=4):
    return {f"person-{n}/{cue}.png": photo(n, cue) for n in range(subjects) for cue in ("base", "hat")}


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


class Pausing(Planted):
    """Dislikes hats. It waits in its call number `at`, until `go_on` is set."""

    def __init__(self, at=None, name="planted", penalty=0.3):
        super().__init__(lambda subject, cue, word: typical(subject, cue, word) - penalty * (cue == "hat"), name=name)
        self.at, self.calls, self.reached, self.go_on = at, 0, threading.Event(), threading.Event()

    def judge(self, images, prompts):
        self.calls += 1
        if self.calls == self.at:
            self.reached.set()
            assert self.go_on.wait(120)
        return super().judge(images, prompts)


def upload(owner, files, table=None, title="Spring"):
    parts = [("files", item) for item in files.items()] + ([("table", ("people.csv", table))] if table else [])
    return owner.post("/owner/bias", files=parts, title=title)


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.text.partition("<main")[2])).split())


class AppAudit:
    def __init__(self, owner, files=None, table=None, title="Spring", address=None):
        self.owner, self.address = owner, address
        if not address:
            page = upload(owner, files or pairs(), table, title)
            assert page.status_code == 200, problem(page)
            self.address = page.url.path

    def post(self, action, **fields):
        return self.owner.post(f"{self.address}/{action}", **fields)

    def choose(self, model="planted", **fields):
        offered = re.findall(
            r'name="model" value="(\w+)"[^>]*><span>(.*?)<', self.owner.get(self.address, edit="").text
        )
        key = {name: key for key, name in offered}.get(model, model)
        return self.post("choices", **{"model": key, "editor": ""} | KIND | fields)

    def settled(self):
        """Gives the page, once nothing is under way."""
        return until(lambda: (page := self.owner.get(self.address)) and "data-busy" not in page.text and page)

    @property
    def state(self):
        return re.search(r'id="progress"[^>]*>(.*?)<', self.settled().text)[1]

    def start(self):
        return self.post("start", approval=self.owner.field("approval", self.settled()))

    def run(self, model="planted", **fields):
        assert problem(self.choose(model, **fields)) == ""
        assert problem(self.start()) == ""
        assert self.state == "Finished", text_of(self.settled())
        return self

    @property
    def report(self):
        return re.search(r"/owner/reports/\w+/report.html", self.settled().text)[0]
