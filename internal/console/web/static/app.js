// Keeps the part of a page that has data-live="SECONDS" up to date, shows the
// charts' tips, and gives the search box its key.
"use strict";

const tip = Object.assign(document.createElement("div"), { className: "tip", hidden: true });
document.body.append(tip);

addEventListener("pointermove", (event) => {
  tip.textContent = event.target.dataset?.tip ?? "";
  tip.hidden = !tip.textContent;
  const widest = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(event.clientX - tip.offsetWidth / 2, widest))}px`;
  tip.style.top = `${event.clientY - 44}px`;
});
addEventListener("scroll", () => (tip.hidden = true));

addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input")) {
    event.preventDefault();
    document.getElementById("search")?.focus();
  }
});

let pressed = false;
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(end, () => (pressed = false));

// Nothing is replaced under someone who is clicking, selecting or typing in it.
function inUse(part) {
  const selection = getSelection();
  return pressed || part.querySelector("input:focus, button:focus") || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

// The keyboard stays on its link or, if that has changed or gone, in its place.
function counterpart(link, old, fresh) {
  const stops = (part) => [...part.querySelectorAll("a:not([tabindex])")];
  const links = stops(fresh);
  const inPlace = links[stops(old).indexOf(link)] ?? links.at(-1);
  return [inPlace, ...links].find((other) => other?.isEqualNode(link)) ?? inPlace;
}

const flash = (row) => row.animate({ backgroundColor: ["var(--accent-soft)", "transparent"] }, 900);
const newRows = (fresh) => [...fresh.querySelectorAll("tr[id]")].filter((row) => !document.getElementById(row.id));

function replace(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  const focused = old.querySelector("a:focus");
  const successor = focused && counterpart(focused, old, fresh);
  const arrived = newRows(fresh);
  for (const typed of old.querySelectorAll("[name=reason]")) for (const field of fresh.querySelectorAll("[name=reason]")) field.value = typed.value;
  old.replaceWith(fresh);
  arrived.forEach(flash);
  successor?.focus({ preventScroll: true });
}

// The live tail has data-after, its place in the log, and only ever gains rows.
const tailRows = 5000;
function extend(tail, fresh) {
  const arrived = newRows(fresh);
  Object.assign(tail.dataset, fresh.dataset);
  if (!arrived.length) return;
  tail.querySelector(".empty")?.replaceWith(fresh.querySelector("table"));
  const body = tail.querySelector("tbody");
  body.prepend(...arrived);
  arrived.slice(0, 50).forEach(flash);
  const surplus = [...body.rows].slice(tailRows);
  for (const row of surplus) row.remove();
  if (surplus.length) for (const more of tail.querySelectorAll(".more")) more.hidden = more.id !== "trimmed";
}

async function refresh(live) {
  const address = new URL(location);
  if (live.dataset.after) address.searchParams.set("after", live.dataset.after);
  const response = await fetch(address);
  if ([401, 403].includes(response.status)) return location.assign(location.pathname + location.search);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // Parts drawn for someone else must not turn up under this page's name.
  document.getElementById("other").hidden = page.body.dataset.who === document.body.dataset.who;
  if (!document.getElementById("other").hidden) return;
  let behind = false;
  for (const part of document.querySelectorAll("[data-live], [data-follows]")) {
    const fresh = page.getElementById(part.id);
    if (fresh && !inUse(part)) (part.dataset.after ? extend : replace)(part, fresh);
    else behind ||= fresh && !part.isEqualNode(fresh);
  }
  // A page that has come to its end goes on only until the parts that were in use have caught up.
  if (behind) document.getElementById(live.id).dataset.live ??= 1;
}

(async () => {
  for (let live; (live = document.querySelector("[data-live]")); ) {
    const seconds = live.dataset.live;
    if (seconds === "0") live.dataset.live = 1; // 0 is for one turn, while the tail catches up
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (!document.hidden) document.getElementById("offline").hidden = await refresh(live).then(() => true, () => false);
  }
})();
