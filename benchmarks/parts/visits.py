"""What a visitor does in each of the app's jobs, as a browser without scripts would."""

import re
from pathlib import Path

from bias_app import AppAudit, zipped
from serving import Visitor, until


def audit_bias(owner: Visitor, manifest: str) -> None:
    """Upload the photographs, see the cost, run the audit, and open its report."""
    files = {path.name: path.read_bytes() for path in Path(manifest).parent.iterdir()}
    audit = AppAudit(owner, {"photos.zip": zipped(files)})
    model = re.findall(r'name="model" value="(\w+)"', owner.get(audit.address).text)[0]
    audit.run(model, set="social", question="", favourable="", unfavourable="")
    owner.get(audit.report).raise_for_status()


def review_generators(owner: Visitor, *prompts: str) -> None:
    """Have two generators draw each prompt, look at every image, and export the reviews."""
    models = [key for name, key in owner.models().items() if "double" in name]
    for prompt in prompts:
        address = f"/audits/{owner.begin(*models, prompt=prompt)}/all"
        page = until(lambda address=address: "data-busy" not in (text := owner.get(address).text) and text)
        for image in set(re.findall(r'src="(/audits/[^"]+)"', page)):
            owner.get(image).raise_for_status()
    images = [image for audit in owner.get("/export.json").json()["audits"] for image in audit["images"]]
    if {image["outcome"] for image in images} != {"generated"}:
        raise SystemExit("The app did not draw every image.")
