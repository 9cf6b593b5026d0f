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

function replace(old, fresh) {
  if (!fresh || inUse(old) || old.isEqualNode(fresh)) return;
  const focused = old.querySelector("a:focus");
  const successor = focused && counterpart(focused, old, fresh);
  const arrived = [...fresh.querySelectorAll("tr[id]")].filter((row) => !document.getElementById(row.id));
  old.replaceWith(fresh);
  for (const row of arrived) row.animate({ backgroundColor: ["var(--accent-soft)", "transparent"] }, 900);
  successor?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href);
  if ([401, 403].includes(response.status)) return location.assign(location.pathname + location.search);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live], [data-follows]")) replace(part, page.getElementById(part.id));
}

(async () => {
  for (let live; (live = document.querySelector("[data-live]")); ) {
    await new Promise((wake) => setTimeout(wake, live.dataset.live * 1000));
    if (!document.hidden) document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
})();
