// Requests to the server, which may be restarting. A request that gets no answer gives null.

export async function request(address, options) {
  const response = await fetch(address, options).catch(() => null);
  const answered = response !== null && response.status < 500;
  document.getElementById("offline").hidden = answered;
  return answered ? response : null;
}

export async function fetchPage(address) {
  const response = await request(address);
  const text = response?.status === 200 && (await response.text().catch(() => null));
  return text ? new DOMParser().parseFromString(text, "text/html") : null;
}
