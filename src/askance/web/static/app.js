// Every page works as plain forms and links. These modules add live tiles, drafts, the lightbox, search and costs.
import "./picker.js";
import "./cost.js";
import "./lightbox.js";
import "./language.js";

for (const time of document.querySelectorAll("time")) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  time.textContent = new Date(time.dateTime).toLocaleString(document.documentElement.lang, style);
}
