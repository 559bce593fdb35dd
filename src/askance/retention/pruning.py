"""Works out what only the pruned runs need."""

import time
from collections.abc import Collection, Sequence

from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.text import join_words, pluralise
from askance.retention.config import WorkspaceConfig
from askance.retention.lines import KEPT, TO_REMOVE, Line, run_line
from askance.store.contents import Contents, Removal, Row, StoredRun
from askance.store.usage import EARLIER, Kind, use_id

DAY_SECONDS = 86_400


def plan_pruning(config: WorkspaceConfig, contents: Contents, in_app: Collection[str]) -> tuple[Removal, list[Line]]:
    """Give what to remove, and what to say of it. `in_app` are the images that the app shows."""
    runs = contents.runs()
    chosen = {run for given in as_list(config.prune_run) for run in _named(str(given), runs, contents)}
    if config.prune_older_than is not None:
        chosen |= {run for run in runs if run.used <= time.time() - config.prune_older_than * DAY_SECONDS}
    removal = Removal(runs=sorted(run.number for run in chosen))
    pruned, users = sum(1 << number for number in removal.runs), contents.users()
    prompts = {number: users.get(use_id(Kind.PROMPT, key), 0) for number, key, _ in contents.prompts()}

    needed, sharing, kept_answers = set(in_app), 0, 0
    for row in contents.rows():
        own = users.get(row.use, 0)
        if own and not own & ~pruned and not _in_app(row, in_app):
            removal.rows.append(row)
            continue
        needed.update(row.about, row.made)
        if row.kind is Kind.VIEWING and own & pruned and not _in_app(row, in_app):
            sharing |= own
            answered = contents.answered(row.viewing)
            if unasked := {prompt for prompt in answered if not prompts.get(prompt, 0) & own & ~pruned}:
                removal.answers[row.viewing] = unasked
            kept_answers += len(answered) - len(unasked)

    kept_images = []
    for digest, path in contents.images.files().items():
        if (own := users.get(use_id(Kind.IMAGE, digest), 0)) & pruned:
            sharing |= own
            if own & ~pruned or digest in needed:
                kept_images.append(digest)
            else:
                removal.images[digest] = path

    lines = [run_line(TO_REMOVE, run) for run in sorted(chosen)]
    others = [f"run {run.number}" for run in runs if sharing & ~pruned & 1 << run.number]
    others += ["the app"] if any(digest in in_app for digest in kept_images) else []
    if kept_images or kept_answers:
        what = f"{pluralise(len(kept_images), 'image')} and {pluralise(kept_answers, 'answer')}"
        lines.append(Line(KEPT, "shared", len(kept_images), f"{what}, also used by {join_words(others) or 'others'}."))
    for folder in sorted({run.folder for run in chosen if run.folder and run.folder.is_dir()}):
        lines.append(Line(KEPT, "output folder", None, str(folder)))
    return removal, lines


def _in_app(row: Row, in_app: Collection[str]) -> bool:
    """Tell whether a row is about the app's images alone. The app keeps no record of what it uses."""
    images = (*row.about, *row.made)
    return bool(images) and all(image in in_app for image in images)


def _named(given: str, runs: Sequence[StoredRun], contents: Contents) -> list[StoredRun]:
    """Find the run with this number, or every run that wrote to this folder."""
    folder = as_path(given).resolve()
    found = [run for run in runs if str(run.number) == given] or [run for run in runs if run.folder == folder]
    if found:
        return found
    if any(run.command == EARLIER for run in runs) and folder in contents.reports():
        raise InputError(
            f"{given} was written before runs were recorded, so what it alone uses is not known. Repeat the audits "
            "that you want to keep, which records them, and then prune run 1."
        )
    raise InputError(f"No run has the number or the output folder {given!r}. `askance workspace` lists the runs.")
