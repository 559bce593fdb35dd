// Every page works as plain forms and links. These modules add live tiles, drafts, the lightbox and the search.
import "./picker.js";
import "./lightbox.js";

for (const time of document.querySelectorAll("time")) {
  const style = { dateStyle: "medium", timeStyle: "short" };
  time.textContent = new Date(time.dateTime).toLocaleString(document.documentElement.lang, style);
}
