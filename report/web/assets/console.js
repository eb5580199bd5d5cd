// Keeps a page current and sends its forms in place. Every page also works without it.
"use strict";

const root = document.body.dataset.root;
const byId = (id) => document.getElementById(id);
const fields = (node) => [...node.querySelectorAll("textarea, input:not([type=hidden])")];
const typedIn = (node) => node instanceof Element && fields(node).some((field) => field.type !== "checkbox" && field.value !== field.defaultValue);

// morph makes a live node match a fresh one while replacing as little as it can,
// so that focus, selection, scroll positions and typed text stay.
function morph(live, fresh) {
  if (!(live instanceof Element)) {
    if (live.data !== fresh.data) live.data = fresh.data;
    return;
  }
  if (live.isEqualNode(fresh)) return;
  for (const name of new Set([...live.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue; // the person's doing, not the board's
    const value = fresh.getAttribute(name);
    if (value === null) live.removeAttribute(name);
    else if (value !== live.getAttribute(name)) live.setAttribute(name, value);
  }
  morphChildren(live, fresh);
}

function morphChildren(live, fresh) {
  const key = (node) => node.nodeName + "#" + (node instanceof HTMLOptionElement ? node.value : (node.id ?? ""));
  const unused = new Map();
  for (const node of live.childNodes) {
    if (node.dataset?.local) continue;
    if (!unused.has(key(node))) unused.set(key(node), []);
    unused.get(key(node)).push(node);
  }
  const wanted = [...fresh.childNodes].map((node) => {
    const match = unused.get(key(node))?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...unused.values()].flat()) {
    if (!typedIn(node)) node.remove();
    else if (!node.matches("[aria-busy], :has([aria-busy])")) node.classList.add("stale");
  }
  // Moving an element would take its focus, so everything else moves around those that stay.
  const keep = new Set(wanted);
  let next = live.firstChild;
  for (const node of wanted) {
    while (next && !keep.has(next)) next = next.nextSibling;
    if (node === next || (next && node.parentNode === live && node.contains(document.activeElement))) next = node.nextSibling;
    else live.insertBefore(node, next);
  }
}

function warn(text) {
  byId("offline").textContent = text;
  byId("offline").hidden = !text;
}

async function load() {
  const reply = await fetch(location.href);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok) {
    warn("This page is out of date. " + (page.querySelector(".alarm, .prose")?.textContent ?? ""));
    return;
  }
  const focused = document.activeElement;
  const following = byId("transcript") && scrollY > 0 && innerHeight + scrollY >= document.body.scrollHeight - 4;
  document.title = page.title;
  morph(byId("live"), page.getElementById("live"));
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true }); // a card that changed columns
  if (following) scrollTo(0, document.body.scrollHeight);
  warn("");
}

// refresh runs one load at a time, and one more if the board changed meanwhile. It rests
// in proportion to a page's cost, so that watching takes little from the workers.
let loading = false, again = false;
async function refresh() {
  again = true;
  if (loading) return;
  for (loading = true; again; ) {
    again = false;
    const start = performance.now();
    await load().catch(() => warn("The service is not answering, so this page is out of date."));
    await new Promise((done) => setTimeout(done, Math.min(4 * (performance.now() - start), 2000)));
  }
  loading = false;
}

// A browser allows few connections to a host, so a hidden tab gives its stream up.
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(root + "changes");
  stream.onmessage = stream.onerror = refresh;
}

let toastTimer;
function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), 5000);
}

// A refusal is shown in the form, which keeps what was typed.
function refuse(form, text) {
  const note = Object.assign(document.createElement("p"), { className: "alarm", role: "alert", textContent: text });
  note.dataset.local = "yes";
  form.append(note);
}

async function send(event) {
  const form = event.target;
  if (!form.getAttribute("action").startsWith("do/")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  form.querySelector("[data-local]")?.remove();
  try {
    const reply = await fetch(form.action, { method: "POST", headers: { Accept: "text/plain" }, body: new URLSearchParams(new FormData(form)) });
    const text = await reply.text();
    if (reply.ok) {
      form.reset();
      toast(text);
    } else {
      refuse(form, text);
    }
  } catch {
    refuse(form, "The service did not answer. Look at the board before you send this again.");
  }
  form.removeAttribute("aria-busy");
  refresh();
}

// The login's path is remembered for this port alone, so the bare address leads back in.
async function resume() {
  const known = localStorage.getItem("root");
  if (!known || location.pathname.startsWith(known)) return;
  const path = location.pathname.replace(/^\/(login$|s\/[^/]+\/)?/, "");
  if ((await fetch(known, { method: "HEAD" })).ok) location.replace(known + path + (path ? location.search : ""));
}

if (root) {
  document.addEventListener("submit", send);
  document.addEventListener("visibilitychange", listen);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  });
  // A transcript grows with no change to the board, and a hidden tab's title counts the inbox.
  setInterval(() => !document.hidden && document.querySelector("[data-growing]") && refresh(), 1000);
  setInterval(() => document.hidden && refresh(), 60000);
  listen();
  localStorage.setItem("root", root);
} else if (byId("login")) {
  resume();
}
