// Names enter the page only as text nodes.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Heads and pairs are both numbered as itertools.combinations lists them.
function pairNumber(low, high, classes) {
  return low * (2 * classes - low - 1) / 2 + high - low - 1;
}

function separatedBy(screening, chosen) {
  const classes = screening.classes.length, pairs = classes * (classes - 1) / 2;
  const bytes = atob(screening.bits), width = Math.ceil(pairs / 8), union = new Uint8Array(width);
  chosen.forEach((low, position) => {
    for (const high of chosen.slice(position + 1)) {
      const start = pairNumber(low, high, classes) * width;
      for (let at = 0; at < width; at++) union[at] |= bytes.charCodeAt(start + at);
    }
  });
  return Array.from({ length: pairs }, (_, pair) => Boolean(union[pair >> 3] >> (pair & 7) & 1));
}

function describe(screening, size, separated) {
  if (size < 2) return ["Pick at least two classes."];
  const score = separated.filter(Boolean).length, scores = screening.scores[size];
  const parts = [
    "Their heads separate ", element("b", { id: "separability" }, score),
    ` of ${separated.length} pairs, at ε = ${screening.epsilon}. `,
  ];
  if (!scores) return [...parts, `Subsets of ${size} were not screened, so this has no rank.`];
  const count = (test) => scores.reduce((sum, [value, times]) => sum + (test(value) ? times : 0), 0);
  return [
    ...parts, "That ranks ", element("b", { id: "rank" }, 1 + count((value) => value > score)),
    ` among the ${count(() => true)} screened subsets of ${size}, `,
    `of which ${count((value) => value === score)} have this score.`,
  ];
}

function drawPairs(names, chosen, separated) {
  const heading = (label) => element(
    "th", { className: chosen.includes(label) ? "chosen" : "" }, element("span", {}, names[label]),
  );
  const cell = (low, high) => {
    const yes = separated[pairNumber(low, high, names.length)];
    const title = `${names[low]} and ${names[high]}: ${yes ? "separated" : "not separated"}`;
    return element("td", { className: yes ? "supported" : "inconclusive", title }, yes ? "✓" : "·");
  };
  const labels = [...names.keys()];
  document.getElementById("pairs").replaceChildren(
    element("thead", {}, element("tr", {}, element("th", {}), ...labels.slice(0, -1).map(heading))),
    element("tbody", {}, ...labels.slice(1).map((high) => element(
      "tr", {}, heading(high), ...labels.slice(0, high).map((low) => cell(low, high)),
    ))),
  );
}

// Gives a way to read the reader's choice, and one to put it back.
function startExplorer(screenings) {
  const menu = document.getElementById("screening"), boxes = document.getElementById("classes");
  const ticked = () => [...boxes.querySelectorAll(":checked")];
  const names = () => ticked().map((box) => box.name);
  const update = () => {
    const screening = screenings[menu.selectedIndex];
    const chosen = ticked().map((box) => Number(box.value));
    const separated = separatedBy(screening, chosen);
    document.getElementById("score").replaceChildren(...describe(screening, chosen.length, separated));
    drawPairs(screening.classes, chosen, separated);
  };
  const showClasses = (picks) => {
    const { classes, scores } = screenings[menu.selectedIndex];
    const usual = classes.slice(0, scores[4] ? 4 : Number(Object.keys(scores)[0]));
    const chosen = picks?.every((name) => classes.includes(name)) ? picks : usual;
    boxes.replaceChildren(...classes.map((name, value) => element(
      "label", {},
      element("input", { type: "checkbox", autocomplete: "off", name, value, checked: chosen.includes(name) }),
      ` ${name}`,
    )));
    update();
  };
  menu.append(...screenings.map((one) => element("option", {}, `${one.experiment}: ${one.backbone}`)));
  menu.addEventListener("change", () => showClasses(names()));
  boxes.addEventListener("change", update);
  showClasses();
  return {
    read: () => [menu.selectedIndex, names()],
    restore: ([index, picks]) => {
      menu.selectedIndex = Math.min(index, screenings.length - 1);
      showClasses(picks);
    },
  };
}
