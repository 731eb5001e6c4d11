// "table2 cifar" gives "table 2" and "cifar". A number is matched whole: Figure 2 is not Figure 20.
function patternsOf(search) {
  const named = /(?:table|figure|chapter|section|theorem|lemma) ?\d[\d.]*|\S+/gi;
  return (search.trim().replace(/\s+/g, " ").match(named) ?? []).map((term) => new RegExp(
    term.replace(/^(table|figure|chapter|section|theorem|lemma)(?=\d)/i, "$1 ")
      .replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replace(/^\d/, "(?<!\\d)$&").replace(/\d$/, "$&(?!\\d)"),
    "i",
  ));
}

function startFilters() {
  const form = document.getElementById("filters");
  const rows = [...document.querySelectorAll("#claims tbody tr")];
  const read = () => Object.fromEntries(new FormData(form));
  const update = () => {
    const { search, all, ...menus } = read(), patterns = patternsOf(search);
    const filtered = Object.values(read()).some((value) => value.trim());
    const words = (row) => `${row.querySelector(".text").textContent} ${row.dataset.words}`;
    const fits = (row) => patterns.every((pattern) => pattern.test(words(row)))
      && Object.entries(menus).every(([name, value]) => !value || row.dataset[name] === value);
    for (const row of rows) row.hidden = !(filtered ? fits(row) : "decided" in row.dataset);
    const count = `${rows.filter((row) => !row.hidden).length} of ${rows.length} claims`;
    document.getElementById("shown").textContent = filtered
      ? `${count}.` : `Those with an outcome or a hint, ${count}. Search or filter to see the others.`;
  };
  const restore = (values) => {
    for (const field of form.querySelectorAll("[name]")) {
      if (field.type === "checkbox") field.checked = field.name in values;
      else field.value = values[field.name] ?? "";
    }
    update();
  };
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  document.getElementById("clear").addEventListener("click", () => restore({}));
  for (const link of document.querySelectorAll("[data-filter]")) {
    link.addEventListener("click", () => restore(JSON.parse(link.dataset.filter)));
  }
  update();
  return { read, restore };
}

function startFolds() {
  const folds = [...document.querySelectorAll("details")];
  return {
    read: () => folds.map((fold) => fold.open),
    restore: (open) => folds.forEach((fold, number) => { fold.open = Boolean(open[number]); }),
  };
}

// It has an entry in the history, so that Back closes it.
function startEnlarging() {
  const dialog = document.getElementById("enlarged");
  for (const button of document.querySelectorAll("figure button")) {
    button.addEventListener("click", () => {
      const image = button.firstElementChild.cloneNode();
      image.style.width = `${1.6 * button.firstElementChild.width}px`;
      dialog.lastElementChild.replaceChildren(image);
      history.replaceState(null, "");
      history.pushState({ isEnlarged: true }, "");
      dialog.showModal();
    });
  }
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => history.state?.isEnlarged && history.back());
  addEventListener("popstate", (event) => {
    if (!dialog.lastElementChild.hasChildNodes()) return;
    dialog.lastElementChild.replaceChildren();
    dialog.close();
    event.stopImmediatePropagation(); // the page has not moved
  });
}

// A page that was sent alone hides its links to the files beside it.
function hideAbsentFiles() {
  const probe = new Image();
  probe.addEventListener("error", () => document.body.classList.add("alone"));
  probe.src = "report/beside.png";
}

function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (!target || target.checkVisibility() && target.open !== false) return;
  target.hidden = false; // a claim that the filters leave out
  for (let node = target; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  target.scrollIntoView();
}

// The browser's own return to a place comes at no set time, and can undo ours. So we do it all.
function keepPlaceAcrossLinks(filters) {
  history.scrollRestoration = "manual";
  addEventListener("click", (event) => {
    if (!event.target.closest("a")) return;
    const link = [...document.links].indexOf(event.target.closest("a"));
    const top = document.links[link].getBoundingClientRect().top;
    history.replaceState({ link, top, filter: filters?.read() }, "");
  }, { capture: true });
  addEventListener("popstate", ({ state }) => {
    if (!state || state.isEnlarged) return document.getElementById(location.hash.slice(1))?.scrollIntoView();
    const link = document.links[state.link];
    filters?.restore(state.filter);
    link.closest("tr")?.removeAttribute("hidden"); // a claim that a link had revealed
    scrollBy(0, link.getBoundingClientRect().top - state.top); // a filter may have moved it
    setTimeout(() => link.focus({ preventScroll: true })); // after the browser's own try
  });
}

// Coming back from a file loads the page anew, and the browser would put only some of it back.
function keepAcrossVisits(parts) {
  const key = `report:${location.pathname}`;
  addEventListener("pagehide", () => {
    sessionStorage.setItem(key, JSON.stringify(parts.map((part) => part.read())));
  });
  if (performance.getEntriesByType("navigation")[0].type === "navigate") return;
  addEventListener("pageshow", () => { // by when the browser has done its own restoring
    JSON.parse(sessionStorage.getItem(key))?.forEach((value, number) => parts[number]?.restore(value));
  });
}

const screenings = document.getElementById("screenings");
const parts = [startFolds(), { read: () => scrollY, restore: (y) => scrollTo(0, y) }];
const filters = document.getElementById("filters") && startFilters();
if (filters) parts.unshift(filters);
if (screenings) parts.unshift(startExplorer(JSON.parse(screenings.textContent)));
startEnlarging();
addEventListener("hashchange", revealTarget);
revealTarget();
keepPlaceAcrossLinks(filters);
hideAbsentFiles();
document.getElementById("skip")?.addEventListener("click", () => setTimeout(() => {
  document.querySelector("#filters input").focus();
}));
keepAcrossVisits(parts);
