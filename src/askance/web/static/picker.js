// The catalogue's search box, and its limit on how many models can be chosen.

for (const picker of document.querySelectorAll(".picker")) {
  const search = picker.querySelector("[type=search]");
  const status = picker.querySelector("[role=status]");
  const boxes = [...picker.querySelectorAll("[type=checkbox]")];
  const nameOf = (box) => box.nextElementSibling.firstChild.textContent;

  const update = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const chosen = boxes.filter((box) => box.checked);
    const found = boxes.filter((box) => words.every((word) => `${nameOf(box)} ${box.value}`.toLowerCase().includes(word)));
    for (const box of boxes) {
      box.closest("li").hidden = !found.includes(box);
      box.disabled = "unavailable" in box.dataset || (!box.checked && chosen.length >= picker.dataset.most);
    }
    const names = chosen.length ? status.dataset.chosen.replace("{names}", () => chosen.map(nameOf).join(", ")) : "";
    status.textContent = found.length ? names : `${status.dataset.none} ${names}`;
  };

  // Enter in the search box must not start an audit that costs money.
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  search.closest("label").hidden = false;
  picker.addEventListener("input", update);
  addEventListener("pageshow", update);
}
