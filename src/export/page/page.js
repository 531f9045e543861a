const REFRESH_MS = 3000;
// The reader and this script set these, so a refresh leaves them alone.
const OWN_ATTRIBUTES = ["open", "aria-pressed", "data-filtered"];

const allRows = () => [...document.querySelectorAll("details")];
const filterBox = () => document.getElementById("filter");

// What the reader has chosen. With the open rows, it makes up the address.
const view = { filter: "", state: "" };
let isTyping = false;
let lastAnswerAt = new Date();

// Filtering

// The texts of neighbouring elements must not run together into words that nobody sees.
function textOf(row) {
  const texts = document.createNodeIterator(row, NodeFilter.SHOW_TEXT);
  let text = "";
  for (let node; (node = texts.nextNode()); ) text += `${node.data} `;
  return `${row.dataset.key} ${row.dataset.keywords} ${text}`.toLowerCase();
}

function filter() {
  const words = view.filter.toLowerCase().split(/\s+/).filter(Boolean);
  const rows = allRows();
  for (const row of rows) {
    const text = words.length > 0 ? textOf(row) : "";
    const matches = words.every((word) => text.includes(word))
      && (view.state === "" || row.classList.contains(view.state));
    // A page with one row has no filter to clear.
    row.toggleAttribute("data-filtered", !matches && rows.length > 1);
  }
  for (const button of document.querySelectorAll("[data-state]")) {
    button.setAttribute("aria-pressed", button.dataset.state === view.state);
  }
  const showsRow = rows.some((row) => !row.hasAttribute("data-filtered"));
  document.getElementById("no-match")?.toggleAttribute("data-filtered", showsRow);
  const box = filterBox();
  if (box && box.value !== view.filter) box.value = view.filter;
}

// The address, such as #open=shop/web:80&filter=shop

const inAddress = () => new URLSearchParams(location.hash.slice(1));

function address() {
  const open = allRows().filter((row) => row.open).map((row) => row.dataset.key);
  const fields = [["open", open.join(" ")], ...Object.entries(view).filter(([, value]) => value)];
  return `#${new URLSearchParams(fields)}`.replaceAll("%2F", "/").replaceAll("%3A", ":");
}

// An address that does not name the open rows leaves them as the server chose.
function openAsAddressed(rows) {
  const keys = inAddress().get("open");
  if (keys === null) return;
  for (const row of rows) row.open = ` ${keys} `.includes(` ${row.dataset.key} `);
}

function scrollToOpen(rows) {
  if (inAddress().has("open")) rows.find((row) => row.open)?.scrollIntoView({ block: "nearest" });
}

function followAddress() {
  for (const name in view) view[name] = inAddress().get(name) ?? "";
  isTyping = false;
  openAsAddressed(allRows());
  filter();
  scrollToOpen(allRows());
}

// Each change is one step for Back, but a run of keystrokes is only one.
function change(make, isKeystroke = false) {
  if (!inAddress().has("open")) history.replaceState(null, "", address());
  make();
  history[isKeystroke && isTyping ? "replaceState" : "pushState"](null, "", address());
  isTyping = isKeystroke;
  filter();
}

// Refreshing

// Changes only what differs, so that whatever the reader is doing in the rest goes on.
function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  // Its button may say "Copied", which is true for as long as the text is the same.
  if (node.matches(".paste") && node.firstChild.isEqualNode(wanted.firstChild)
    && node.children.length === wanted.children.length) return;
  // A row with a new verdict is put back in its new place, so that no other has to move.
  if (node.matches("details") && node.className !== wanted.className) node.remove();
  updateAttributes(node, wanted);
  updateChildren(node, wanted);
}

function updateAttributes(node, wanted) {
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
}

function updateChildren(node, wanted) {
  const kindOf = (child) => child.dataset?.key ?? child.nodeName;
  const unused = Map.groupBy(node.childNodes, kindOf);
  const children = [...wanted.childNodes].map((child) => {
    const present = unused.get(kindOf(child))?.shift();
    if (present) update(present, child);
    return present ?? child;
  });
  [...unused.values()].flat().forEach((child) => child.remove());
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else node.insertBefore(child, next);
  }
}

// A row that moves loses the focus and the selection, so they are given back.
function keepingPlace(work) {
  const focused = document.activeElement;
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  const selected = getSelection().toString();
  work();
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
  const holds = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
  if (!isCollapsed && getSelection().toString() !== selected
    && holds(anchorNode, anchorOffset) && holds(focusNode, focusOffset)) {
    getSelection().setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}

function show(page) {
  const known = new Set(allRows());
  keepingPlace(() => update(document.querySelector("main"), page.querySelector("main")));
  const added = allRows().filter((row) => !known.has(row));
  openAsAddressed(added);
  document.title = page.title;
  filter();
  // The row that a link names may come only once the cluster has been read.
  if (known.size === 0) scrollToOpen(added);
}

// The banner is a live region, so setting its text announces it. That is done once.
function setBanner(text) {
  const banner = document.getElementById("offline");
  if (banner.textContent !== text) banner.textContent = text;
}

async function refresh() {
  try {
    const response = await fetch(location.pathname, { signal: AbortSignal.timeout(10000) });
    show(new DOMParser().parseFromString(await response.text(), "text/html"));
    lastAnswerAt = new Date();
    setBanner("");
  } catch {
    const since = lastAnswerAt.toISOString().slice(0, 19).replace("T", " ");
    setBanner(`This page is out of date: probelens has not answered since ${since} UTC.`);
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

document.addEventListener("input", () => change(() => (view.filter = filterBox().value), true));
document.addEventListener("click", (event) => {
  const { target } = event;
  const row = target.closest("summary")?.parentElement;
  const state = target.closest("[data-state]")?.dataset.state;
  if (row) {
    event.preventDefault();
    change(() => (row.open = !row.open));
  } else if (state) {
    change(() => (view.state = state === view.state ? "" : state));
  } else if (target.matches(".paste button")) {
    copy(target);
  }
});
addEventListener("popstate", followAddress);
followAddress();
setTimeout(refresh, REFRESH_MS);
