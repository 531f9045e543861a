const REFRESH_MS = 3000;
// The reader and this script set these, so a refresh leaves them alone.
const OWN_ATTRIBUTES = ["open", "aria-pressed"];

let shownState = null;

function filter() {
  const words = document.getElementById("filter")?.value.toLowerCase().split(/\s+/) ?? [];
  const rows = [...document.querySelectorAll("details")];
  for (const row of rows) {
    const text = `${row.firstChild.textContent} ${row.dataset.keywords}`.toLowerCase();
    const matches = words.every((word) => text.includes(word))
      && (shownState === null || row.classList.contains(shownState));
    // A page with one row has no filter to clear.
    row.hidden = !matches && rows.length > 1;
  }
  for (const button of document.querySelectorAll("[data-state]")) {
    button.setAttribute("aria-pressed", button.dataset.state === shownState);
  }
  document.getElementById("no-match")?.toggleAttribute("hidden", rows.some((row) => !row.hidden));
}

// Changes only what differs, so that open rows, the focus and scrolled YAML stay as they are.
function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const kindOf = (child) => child.dataset?.key ?? child.nodeName;
  const unused = new Map();
  for (const child of node.childNodes) {
    unused.set(kindOf(child), [...(unused.get(kindOf(child)) ?? []), child]);
  }
  const children = [...wanted.childNodes].map((child) => {
    const present = unused.get(kindOf(child))?.shift();
    if (present) update(present, child);
    return present ?? child;
  });
  [...unused.values()].flat().forEach((child) => child.remove());
  children.forEach((child, index) => {
    if (node.childNodes[index] !== child) node.insertBefore(child, node.childNodes[index] ?? null);
  });
}

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    update(document.querySelector("main"), page.querySelector("main"));
    document.title = page.title;
    filter();
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}

async function copy(button) {
  const text = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // The clipboard is only offered on localhost and over HTTPS.
    getSelection().selectAllChildren(text);
    button.textContent = "Selected";
  }
}

document.addEventListener("input", filter);
document.addEventListener("click", ({ target }) => {
  if (target.matches(".paste button")) copy(target);
  const state = target.closest("[data-state]")?.dataset.state;
  if (state) {
    shownState = state === shownState ? null : state;
    filter();
  }
});
filter();
setTimeout(refresh, REFRESH_MS);
