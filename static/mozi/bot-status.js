// Keeps a bot's state, or the wait for a link code, current without reloading the page.
const panel = document.querySelector("#bot-status");

const timer = setInterval(async () => {
  if (document.hidden) return;
  const response = await fetch(panel.dataset.url).catch(() => null);
  if (response?.status !== 200 || response.redirected) return;
  panel.innerHTML = await response.text();
  if (panel.querySelector("form")) clearInterval(timer); // it now waits for the person
}, 2000);
