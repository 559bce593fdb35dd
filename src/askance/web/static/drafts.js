// Saves forms as they are filled in, one request at a time, and keeps trying while the server is away.
// Beside a field NAME, a form has `seen-NAME`: what this page last knew to be stored. By it the server tells what was
// changed here from what another tab changed.
import { request } from "./server.js";

const PAUSE_MS = 400;
const RETRY_MS = 2000;
const STORED_WITH_NOTICE = 409;
const unsaved = new Map();
let timer;
let saving = Promise.resolve();

const seenFields = (form) => form.querySelectorAll("[name^=seen-]");

async function send(form, body) {
  for (const seen of seenFields(form)) body.set(seen.name, seen.value);
  // With keepalive a request outlives its page, but it may then hold only 64 kB.
  const response = await request(form.action, { method: "POST", body, keepalive: body.toString().length < 60_000 });
  if (!response) return saveIn(RETRY_MS);
  if (response.ok || response.status === STORED_WITH_NOTICE) {
    for (const seen of seenFields(form)) seen.value = body.get(seen.name.replace("seen-", "")) ?? "";
  }
  if (unsaved.get(form) === body) unsaved.delete(form);
  else if (response.ok) return;
  const status = form.querySelector("[data-saved]");
  const refusal = response.ok ? null : new DOMParser().parseFromString(await response.text(), "text/html");
  status.textContent = refusal ? (refusal.querySelector(".problem") ?? refusal.body).textContent : status.dataset.saved;
  status.classList.toggle("reason", refusal !== null);
}

const sendAll = () => Promise.all([...unsaved].map(([form, body]) => send(form, body)));

export function save() {
  clearTimeout(timer);
  return (saving = saving.then(sendAll));
}

function saveIn(delay) {
  clearTimeout(timer);
  timer = setTimeout(save, delay);
}

function noteChange(form) {
  unsaved.set(form, new URLSearchParams([...new FormData(form), ["draft", "1"]]));
  form.querySelector("[data-saved]").textContent = "";
}

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-draft]")) return;
  noteChange(target.form);
  if (target.matches("[data-filed] textarea")) clearTimeout(timer);
  else saveIn(target.matches("textarea") ? PAUSE_MS : 0);
});

// An answer of a filed report is saved only when its field is left, so that it is not rubbed out letter by letter.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-filed] textarea")) return;
  if (!target.value.trim()) target.value = target.form.elements[`seen-${target.name}`].value;
  noteChange(target.form);
  save();
});

// A form is sent only once its draft is safe. Sent to a server that is away, it would end on the browser's error page.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-draft]")) return;
  event.preventDefault();
  const wasUnsaved = unsaved.has(form);
  await save();
  const hasNewNotice = wasUnsaved && form.querySelector("[data-saved].reason");
  if (!unsaved.has(form) && !hasNewNotice && !form.closest("dialog")) form.submit();
});

addEventListener("pagehide", sendAll);
addEventListener("beforeunload", (event) => {
  if (unsaved.size && !document.getElementById("offline").hidden) event.preventDefault();
});
