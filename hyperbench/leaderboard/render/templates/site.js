// The page is complete without this script, which only hides and reorders. The whole view is in the address.
const form = document.querySelector("form");
const sections = [...document.querySelectorAll("section")];
// Without their ids, so that the browser does not scroll past the header to a section.
const pages = new Map(sections.map((section) => [section.id, section]));
for (const section of sections) section.removeAttribute("id");
const address = () => new URLSearchParams(location.hash.slice(1));
const written = new Map([...document.querySelectorAll("table")].map((table) => [table, [...table.tBodies]]));

function go(changes) {
  const view = address();
  for (const [key, value] of Object.entries(changes)) value ? view.set(key, value) : view.delete(key);
  location.hash = view.toString().replaceAll("%40", "@");
}

// The section to show, and what to say if it is not the one asked for.
function find(view) {
  const [dataset, task] = [view.get("dataset")?.toLowerCase(), view.get("task")];
  if (dataset) {
    const own = sections.filter((each) => [each.dataset.dataset, each.dataset.dataset?.split("@")[0]].includes(dataset));
    const exact = own.find((each) => !task || each.dataset.task === task);
    if (own.length) return [exact ?? own[0], exact ? "" : `${dataset} has no ${task} table.`];
    return [pages.get("page=datasets"), `There is no dataset ${dataset}.`];
  }
  const key = view.has("method") ? "method" : "page";
  const section = pages.get(`${key}=${view.get(key) ?? "overall"}`.toLowerCase());
  return section ? [section, ""] : [sections[0], `There is no ${key} ${view.get(key)}.`];
}

function sort(table, key, reversed) {
  const buttons = [...table.querySelectorAll("[data-sort]")];
  const button = [key, "search", "rank"].map((name) => buttons.find((each) => each.dataset.sort === name)).find(Boolean);
  const bodies = [...written.get(table)];
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  if (button) {
    const ascending = (button.dataset.first === "ascending") !== (reversed && button.dataset.sort === key);
    const value = (body) => body.rows[0].cells[button.parentElement.cellIndex].dataset.value;
    const order = (a, b) => (isNaN(a - b) ? a.localeCompare(b) : a - b) * (ascending ? 1 : -1);
    bodies.sort((a, b) => (value(a) && value(b) ? order(value(a), value(b)) : !value(a) - !value(b)));
    button.parentElement.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  }
  if (bodies.some((body, index) => body !== table.tBodies[index])) table.append(...bodies); // It drops the focus.
}

function show(event) {
  const view = address();
  const [section, message] = find(view);
  const arrived = section.hidden || !event;
  const track = [...form.track.options].some((option) => option.value === view.get("track")) ? view.get("track") : "all";
  for (const each of sections) each.hidden = each !== section;
  document.getElementById("message").textContent = message;
  document.title = `${section.querySelector("h2").textContent.trim()} | hyperbench`;
  form.hidden = !section.dataset.dataset;
  for (const select of form) select.value = { ...section.dataset, track }[select.name];

  for (const item of section.querySelectorAll("[data-track]")) {
    item.toggleAttribute("hidden", !["all", item.dataset.track].includes(track));
  }
  for (const item of section.querySelectorAll("[data-view]")) item.hidden = item.dataset.view !== track;
  const ranks = [...section.querySelectorAll("td.rank")];
  for (const cell of ranks) cell.textContent = cell.dataset[track === "all" ? "all" : "own"];
  section.querySelector(".none")?.toggleAttribute("hidden", !ranks.length || ranks.some((cell) => !cell.closest("[hidden]")));
  for (const table of section.querySelectorAll("table")) sort(table, view.get("sort") ?? view.get("protocol"), view.has("reversed"));
  if (arrived) scrollTo(0, 0);
  for (const button of section.querySelectorAll("[data-open]")) {
    const open = button.dataset.open === view.get("open");
    button.setAttribute("aria-expanded", open);
    button.closest("tr").nextElementSibling.hidden = !open;
    if (open) button.closest("details")?.setAttribute("open", "");
    if (open && arrived) button.scrollIntoView({ block: "center" });
  }
}

async function copy(button) {
  const source = button.previousElementSibling;
  const text = source.href ? decodeURIComponent(source.href.replace(/^[^,]*,/, "")) : source.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Not allowed";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

// In the plot, the nearest point: they overlap, and are smaller than a finger.
function point({ target, clientX, clientY }) {
  const away = (item) => {
    const { x, y, width, height } = item.firstElementChild.getBoundingClientRect();
    return Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
  };
  const points = [...(target.closest("svg")?.querySelectorAll("[data-point]:not([hidden])") ?? [])];
  const chosen = points.sort((a, b) => away(a) - away(b))[0] ?? target.closest("[data-point]");
  for (const item of chosen?.closest("figure").querySelectorAll("[data-point]") ?? []) {
    const same = item.classList.toggle("chosen", item.dataset.point === chosen.dataset.point);
    if (same && item.title) item.parentElement.querySelector("output").textContent = item.title;
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const { sort: key, first, open, copy: copies } = button?.dataset ?? {};
  if (key) go({ sort: key, protocol: "", reversed: button.parentElement.getAttribute("aria-sort") === first && "1" });
  if (open) go({ open: address().get("open") !== open && open });
  if (copies !== undefined) copy(button);
});
for (const type of ["pointermove", "focusin", "pointerup"]) document.addEventListener(type, point);
form.addEventListener("change", () => go({ ...Object.fromEntries(new FormData(form)), open: "" }));
addEventListener("hashchange", show);
show();
