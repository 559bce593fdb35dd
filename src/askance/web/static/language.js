// Carries what is typed in the page's forms over a change of language. A browser lets no script choose files again.
import { save } from "./drafts.js";

const KEY = "askance-typed";
const fields = [...document.querySelectorAll("form:not([data-draft]) :is(input, select, textarea)")].filter(
  (field) => field.name && !["hidden", "file"].includes(field.type),
);
const isBox = (field) => ["checkbox", "radio"].includes(field.type);
const idOf = (field) => JSON.stringify([field.form.getAttribute("action"), field.name, isBox(field) && field.value]);
const stateOf = (field) => (isBox(field) ? field.checked : field.value);

async function changeLanguage(event) {
  const link = event.target.closest(".languages a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // Text that the page came with is translated afresh, unless the page shows a form that was refused.
  const refused = document.querySelector(".problem");
  const typed = fields.filter((field) => refused || !field.matches("textarea") || field.value !== field.defaultValue);
  sessionStorage.setItem(KEY, JSON.stringify(Object.fromEntries(typed.map((field) => [idOf(field), stateOf(field)]))));
  await save();
  location.assign(link.href);
}

const carried = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
sessionStorage.removeItem(KEY);
for (const field of fields) {
  const state = carried[idOf(field)];
  if (state === undefined || state === stateOf(field)) continue;
  field[isBox(field) ? "checked" : "value"] = state;
  field.closest("details")?.toggleAttribute("open", true);
  field.dispatchEvent(new Event("input", { bubbles: true }));
}
document.addEventListener("click", changeLanguage);
