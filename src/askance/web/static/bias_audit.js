// Refuses too large an upload before it is sent, and says that one is on its way.
const form = document.getElementById("photographs");
const inputs = [...form.querySelectorAll("input[type=file]")];
const status = form.querySelector("[data-sending]");

function isTooLarge(files) {
  const total = files.reduce((sum, file) => sum + file.size, 0);
  const oversized = files.some((file) => file.size > form.dataset.fileBytes && !/\.zip$/i.test(file.name));
  return oversized || files.length > form.dataset.files || total > form.dataset.bytes;
}

form.addEventListener("change", () => {
  const files = inputs.flatMap((input) => [...input.files]);
  inputs[0].setCustomValidity(isTooLarge(files) ? form.dataset.limits : "");
});
form.addEventListener("submit", () => (status.textContent = status.dataset.sending));
addEventListener("pageshow", () => (status.textContent = ""));
