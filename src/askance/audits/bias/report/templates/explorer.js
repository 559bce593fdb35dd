// The explorer's filters and pages. The filters are kept in the address, so any view can be linked to.

const PAGE_SIZE = 6;
const PREFIX = "#explorer?";
const root = document.querySelector(".explorer");
const control = (name) => root.querySelector(`[name=${name}]`);
const controls = [...root.querySelectorAll(".filters [name]")];
let samples = [];
let start = 0;

/** Fill a list with its choices. One that offers no choice is hidden. */
function offer(name, choices, label = (choice) => choice) {
  const distinct = [...new Set(choices)];
  control(name).append(new Option("All", ""), ...distinct.map((choice) => new Option(label(choice), choice)));
  control(name).parentElement.hidden = distinct.length < 2;
}

function readFilters() {
  return Object.fromEntries(controls.map((one) => [one.name, one.type === "checkbox" ? (one.checked ? "1" : "") : one.value]));
}

function drawPage() {
  const shown = samples.slice(start, start + PAGE_SIZE);
  const [first, last, all] = [start + 1, start + shown.length, samples.length].map((count) => count.toLocaleString("en"));
  const nothing = control("failed").checked && data.models.every((model) => !model.failed.length) ? "Nothing failed the gate." : "Nothing passes these filters.";
  root.querySelector("[role=status]").textContent = shown.length ? `${first} to ${last} of ${all}` : nothing;
  root.querySelector(".samples").replaceChildren(...shown.map(drawSample));
  // A button that is really disabled would drop the keyboard's focus.
  control("previous").setAttribute("aria-disabled", start === 0);
  control("next").setAttribute("aria-disabled", start + PAGE_SIZE >= samples.length);
}

function refresh() {
  samples = search(readFilters());
  start = 0;
  drawPage();
}

function turnPage(step) {
  if (start + step < 0 || start + step >= samples.length) return;
  start += step;
  drawPage();
}

/** Set the filters from the address, if it is the explorer's, and bring the explorer into view. */
function followAddress() {
  if (!location.hash.startsWith(PREFIX)) return;
  const given = new URLSearchParams(location.hash.slice(PREFIX.length));
  for (const one of controls) {
    if (one.type === "checkbox") one.checked = given.get(one.name) === "1" && !one.disabled;
    else one.value = given.get(one.name) ?? "";
    if (one.selectedIndex < 0) one.value = "";
  }
  refresh();
  const title = document.getElementById("explorer");
  title.scrollIntoView();
  title.focus({ preventScroll: true });
}

offer("model", data.models.map((model) => model.name));
offer("cue", data.cues);
offer("question", data.models.flatMap((model) => model.questions.map((question) => question.id)));
const groups = data.groups.flatMap(([column, levels]) => [...new Set(levels)].filter(Boolean).sort().map((level) => `${column}=${level}`));
offer("group", groups, (group) => group.replace("=", ": "));
control("pictured").parentElement.hidden = !data.pictures.length || !images.picture.includes(-1);

root.querySelector(".filters").addEventListener("input", () => {
  const chosen = Object.entries(readFilters()).filter(([, value]) => value);
  history.replaceState(null, "", PREFIX + new URLSearchParams(chosen));
  refresh();
});
control("previous").addEventListener("click", () => turnPage(-PAGE_SIZE));
control("next").addEventListener("click", () => turnPage(PAGE_SIZE));
addEventListener("hashchange", followAddress);
// A link to the address that is already open fires no event of its own.
addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && followAddress());

root.hidden = false;
if (location.hash.startsWith(PREFIX)) followAddress();
else refresh();
