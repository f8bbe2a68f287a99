// The page is complete without this script, which only hides and reorders. The view lives in the address.
const form = document.querySelector("form");
const NUMERIC = ["ap", "seconds"];

function show() {
  const view = Object.fromEntries(new FormData(form));
  for (const section of document.querySelectorAll("section")) {
    section.hidden = Object.entries(section.dataset).some(([key, value]) => view[key] !== value);
    if (section.hidden) continue;
    for (const item of section.querySelectorAll("[data-track]")) {
      item.toggleAttribute("hidden", !["all", item.dataset.track].includes(view.track));
    }
    for (const cell of section.querySelectorAll("td.rank")) {
      cell.textContent = cell.dataset[view.track === "all" ? "all" : "own"];
    }
    const any = section.querySelector("tbody[data-track]:not([hidden])");
    section.querySelector(".none")?.toggleAttribute("hidden", Boolean(any));
  }
}

function readAddress() {
  form.reset();
  const wanted = new URLSearchParams(location.hash.slice(1));
  for (const choice of form.querySelectorAll("option, input")) {
    const name = choice.name ?? "dataset";
    if (wanted.get(name) === choice.value) form.elements[name].value = choice.value;
  }
  show();
}

function sort(header, descending) {
  const table = header.closest("table");
  const key = header.firstElementChild.dataset.sort;
  const compare = (a, b) => (NUMERIC.includes(key) ? a - b : a.localeCompare(b));
  const bodies = [...table.tBodies].filter((body) => key in body.dataset);
  bodies.sort((a, b) => compare(a.dataset[key], b.dataset[key]) * (descending ? -1 : 1));
  table.append(...bodies);
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

for (const button of document.querySelectorAll("[data-sort]")) {
  const header = button.parentElement;
  button.addEventListener("click", () => {
    const now = header.getAttribute("aria-sort");
    sort(header, now ? now === "ascending" : button.dataset.sort === "ap");
  });
  if (button.dataset.sort === "ap") sort(header, true);
}

for (const button of document.querySelectorAll("[aria-expanded]")) {
  const details = button.closest("tr").nextElementSibling;
  details.hidden = true;
  button.addEventListener("click", () => {
    details.hidden = !details.hidden;
    button.setAttribute("aria-expanded", !details.hidden);
  });
}

form.addEventListener("change", () => {
  history.replaceState(null, "", `#${new URLSearchParams(new FormData(form))}`);
  show();
});
addEventListener("hashchange", readAddress);
form.hidden = false;
readAddress();
