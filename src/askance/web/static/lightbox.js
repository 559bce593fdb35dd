// Shows an image's own page in a dialog, under keyboard control. It has an entry in the history, so Back closes it.
import { save } from "./drafts.js";
import { refresh } from "./live.js";
import { fetchPage } from "./server.js";

const dialog = document.querySelector("dialog");
// The address that is being fetched. Keys that are pressed meanwhile are meant for that image, and wait for it.
let loading = null;
let heldKeys = [];

async function show(address) {
  loading = address;
  await save();
  const closeUp = (await fetchPage(address))?.getElementById("close-up");
  if (loading !== address) return;
  loading = null;
  if (!closeUp) return void (heldKeys = []);
  const key = dialog.open && document.activeElement.closest("a")?.dataset.key;
  dialog.replaceChildren(closeUp);
  if (history.state?.closeUp) history.replaceState({ closeUp: address }, "");
  else history.pushState({ closeUp: address }, "");
  if (!dialog.open) dialog.showModal();
  closeUp.querySelector(key ? `[data-key="${key}"]` : "img").focus();
  while (heldKeys.length && !loading) replay(heldKeys.shift());
}

// Does what a key stands for, and says whether it stands for anything.
function act(key) {
  const name = key.length === 1 ? key.toLowerCase() : key;
  const control = [...dialog.querySelectorAll("[data-key]")].find((one) => one.dataset.key === name);
  if (control?.matches("textarea")) {
    control.focus();
    control.selectionStart = control.value.length;
  } else control?.click();
  return control !== undefined;
}

function replay(key) {
  const note = document.activeElement.closest("textarea");
  if (key === "Escape") dialog.close();
  else if (!note) act(key);
  else if (key.length === 1 || key === "Backspace") {
    note.value = key === "Backspace" ? note.value.slice(0, -1) : note.value + key;
    note.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (loading && event.key === "Escape" && !heldKeys.length) loading = null;
  if (loading && event.key !== "Tab") {
    event.preventDefault();
    if (!event.repeat) heldKeys.push(event.key);
  } else if (dialog.open && !event.target.matches("textarea") && act(event.key)) event.preventDefault();
}

function onClick(event) {
  const link = event.target.closest("a[data-close-up], dialog a");
  if (event.target === dialog) dialog.close();
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if ("dismiss" in link.dataset) dialog.close();
  else show(link.href);
}

async function onClose() {
  loading = null;
  heldKeys = [];
  if (history.state?.closeUp) history.back();
  document.getElementById(`open-${dialog.firstElementChild.dataset.tile}`)?.focus();
  await save();
  await refresh();
}

if (dialog) {
  history.replaceState(null, "");
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", onKey);
  dialog.addEventListener("close", onClose);
  addEventListener("popstate", ({ state }) => (state?.closeUp ? show(state.closeUp) : dialog.close()));
}
