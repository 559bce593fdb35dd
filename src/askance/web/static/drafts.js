// Saves forms as they are filled in, one request at a time, and keeps trying while the server is away.
import { request } from "./server.js";

const PAUSE_MS = 400;
const RETRY_MS = 2000;
const unsaved = new Map();
let timer;
let saving = Promise.resolve();

async function send(form, body) {
  // With keepalive a request outlives its page, but it may then hold only 64 kB.
  const response = await request(form.action, { method: "POST", body, keepalive: body.toString().length < 60_000 });
  if (!response) return saveIn(RETRY_MS);
  if (unsaved.get(form) !== body) return;
  unsaved.delete(form);
  const status = form.querySelector("[data-saved]");
  const refusal = response.ok ? null : new DOMParser().parseFromString(await response.text(), "text/html");
  status.textContent = refusal ? (refusal.querySelector(".problem") ?? refusal.body).textContent : status.dataset.saved;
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

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches("[data-draft]")) return;
  unsaved.set(target.form, new URLSearchParams([...new FormData(target.form), ["draft", "1"]]));
  target.form.querySelector("[data-saved]").textContent = "";
  saveIn(target.matches("textarea") ? PAUSE_MS : 0);
});

// A form is sent only once its draft is safe. Sent to a server that is away, it would end on the browser's error page.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-draft]")) return;
  event.preventDefault();
  await save();
  if (!unsaved.has(form) && !form.closest("dialog")) form.submit();
});

addEventListener("pagehide", sendAll);
addEventListener("beforeunload", (event) => {
  if (unsaved.size && !document.getElementById("offline").hidden) event.preventDefault();
});
