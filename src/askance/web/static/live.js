// Keeps an audit's page up to date. Only parts whose stamp has changed are replaced, so nothing typed is touched.
import { fetchPage } from "./server.js";

const BUSY_MS = 700;
const IDLE_MS = 10_000;
const progress = document.getElementById("progress");

export async function refresh() {
  const page = await fetchPage(`${progress.dataset.page}?since=${progress.dataset.version}`);
  const news = page?.getElementById("progress");
  if (!news) return;
  const focused = document.activeElement;
  for (const part of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(part.id);
    if (old && old.dataset.live !== part.dataset.live) old.replaceWith(part);
  }
  if (!focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  if (progress.textContent !== news.textContent) progress.textContent = news.textContent;
  progress.dataset.version = news.dataset.version;
  progress.toggleAttribute("data-busy", "busy" in news.dataset);
}

function watch() {
  const again = () => (document.hidden ? watch() : refresh().finally(watch));
  setTimeout(again, "busy" in progress.dataset ? BUSY_MS : IDLE_MS);
}

if (progress) watch();
