const REFRESH_MS = 3000;

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // Replacing the page would take away text that someone is selecting.
    if (getSelection().isCollapsed) {
      document.querySelector("main").replaceChildren(...page.querySelector("main").childNodes);
      document.title = page.title;
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}
setTimeout(refresh, REFRESH_MS);

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".paste button")) return;
  const text = target.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    target.textContent = "Copied";
  } catch {
    // The clipboard is only offered on localhost and over HTTPS.
    getSelection().selectAllChildren(text);
    target.textContent = "Selected";
  }
});
