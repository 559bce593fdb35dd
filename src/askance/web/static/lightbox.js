// Shows an image's own page in a dialog, under keyboard control.
import { save } from "./drafts.js";
import { refresh } from "./live.js";
import { fetchPage } from "./server.js";

const dialog = document.querySelector("dialog");
let latest;

async function show(address) {
  latest = address;
  await save();
  const closeUp = (await fetchPage(address))?.getElementById("close-up");
  if (!closeUp || latest !== address) return;
  const key = dialog.open && document.activeElement.closest("a")?.dataset.key;
  dialog.replaceChildren(closeUp);
  if (!dialog.open) dialog.showModal();
  closeUp.querySelector(key ? `[data-key="${key}"]` : "img").focus();
}

function onClick(event) {
  const link = event.target.closest("a[data-close-up], dialog a");
  if (event.target === dialog) dialog.close();
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if ("dismiss" in link.dataset) dialog.close();
  else show(link.href);
}

function onKey(event) {
  if (event.target.matches("textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const control = [...dialog.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key);
  if (!control) return;
  event.preventDefault();
  if (control.matches("textarea")) control.focus();
  else control.click();
}

async function onClose() {
  latest = null;
  document.getElementById(`open-${dialog.firstElementChild.dataset.tile}`)?.focus();
  await save();
  await refresh();
}

if (dialog) {
  document.addEventListener("click", onClick);
  dialog.addEventListener("keydown", onKey);
  dialog.addEventListener("close", onClose);
}
