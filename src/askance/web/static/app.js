// Every page works as plain forms and links. These modules add live tiles, drafts, the lightbox, search and costs.
import "./picker.js";
import "./cost.js";
import "./lightbox.js";
import "./language.js";

for (const time of document.querySelectorAll("time")) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  time.textContent = new Date(time.dateTime).toLocaleString(document.documentElement.lang, style);
}

// A second tap would cancel the page that the first is fetching, and with it any cookie that this sets.
const DOUBLE_TAP_MS = 1500;
const lastSent = new WeakMap();
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  if (event.timeStamp - (lastSent.get(event.target) ?? -Infinity) < DOUBLE_TAP_MS) event.preventDefault();
  else lastSent.set(event.target, event.timeStamp);
});
