"use strict";
// Users' text reaches the page through textContent alone.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const looks = data.looks.map(([name, sign, style, isResult]) => ({ name, sign, style, isResult }));
const axes = data.axes.map(([name, values]) => ({ name, values }));
const rows = [...byId("matrix").tBodies[0].rows];
const ops = data.ops.map(([name, ownAxes, notes, cells], index) => ({
  name,
  axes: ownAxes,
  notes,
  cells: cells.map(([look, text, ...places]) => ({ look, text: data.texts[text], places })),
  row: rows[index],
  words: `${name} ${rows[index].querySelector("th").textContent}`.toLowerCase(),
  drawnFor: axes.map(() => "").join(),
}));

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function heading(scope, text) {
  return Object.assign(element("th", scope === "row" ? "text" : "", text), { scope });
}

function sign(look) {
  const made = element("b", `sign ${look.style}`, look.sign);
  made.setAttribute("role", "img");
  made.setAttribute("aria-label", look.name);
  return made;
}

// Choosing a value narrows the cells, so the marks of the other axes then hold for that value alone.
function drawMarks(op, cells) {
  const tallies = axes.map((axis) => axis.values.map(() => []));
  for (const cell of cells) op.axes.forEach((axis, at) => tallies[axis][cell.places[at]].push(cell.look));
  const marks = op.row.querySelectorAll(".mark");
  tallies.flat().forEach((ranks, column) => {
    marks[column].replaceChildren();
    if (!ranks.length) return;
    const first = ranks.reduce((a, b) => Math.min(a, b));
    const supported = ranks.filter((rank) => looks[rank].isResult || looks[rank].style === "unsampled");
    const share = `${ranks.filter((rank) => rank === first).length}/${supported.length}`;
    marks[column].append(sign(looks[first]), looks[first].isResult ? element("small", "", share) : "");
  });
}

function applyFilters() {
  const chosen = [...document.querySelectorAll("select.axis")].map((select) => select.value);
  const narrowed = chosen.flatMap((value, axis) => (value ? [[axis, Number(value)]] : []));
  const [words, family, look] = ["find", "family", "look"].map((id) => byId(id).value);
  let shown = 0;
  for (const op of ops) {
    const cells = op.cells.filter((cell) =>
      narrowed.every(([axis, place]) => cell.places[op.axes.indexOf(axis)] === place),
    );
    op.row.hidden = !(
      op.words.includes(words.trim().toLowerCase()) &&
      (!family || op.row.dataset.family === family) &&
      (!narrowed.length || cells.length) &&
      (!look || cells.some((cell) => cell.look === Number(look)))
    );
    if (op.row.hidden) continue;
    shown += 1;
    if (op.drawnFor !== chosen.join()) drawMarks(op, cells);
    op.drawnFor = chosen.join();
  }
  byId("shown").value = `${shown} of ${ops.length} ops`;
}

// The last axis runs across, and the others down.
function grid(op) {
  const names = op.axes.map((axis) => axes[axis].name);
  const valueOf = (cell, at) => axes[op.axes[at]].values[cell.places[at]];
  const down = [...names.keys()].slice(0, -1);
  const across = new Set(op.cells.map((cell) => (names.length ? valueOf(cell, names.length - 1) : "")));
  const table = element("table", "grid");
  table.createCaption().append(names.join(" × "));
  const headings = [...down.map((at) => names[at]), ...across];
  table.createTHead().insertRow().append(...headings.map((text) => heading("col", text)));
  const body = table.createTBody();
  op.cells.forEach((cell, index) => {
    if (index % across.size === 0) body.insertRow().append(...down.map((at) => heading("row", valueOf(cell, at))));
    const look = looks[cell.look];
    const text = look.isResult ? cell.text : `${look.name}\n${cell.text}`.trim();
    body.lastChild.append(element("td", "", element("div", "", sign(look), element("span", "", text))));
  });
  return element("div", "scroll", table);
}

function copies(title, originals) {
  const made = originals.map((original) => original.cloneNode(true));
  made.forEach((copy) => copy.removeAttribute("id"));
  return made.length ? [element("h3", "part", title), ...made] : [];
}

function open(op) {
  const findings = [...document.querySelectorAll("#findings .finding")].filter((own) => own.dataset.op === op.name);
  const more = findings.length && byId("left-out") ? [byId("left-out")] : [];
  byId("op-name").textContent = op.name;
  byId("op-body").replaceChildren(
    op.row.querySelector(".details").cloneNode(true),
    op.cells.length ? grid(op) : element("p", "", "It has no cells."),
    ...copies("Notes", op.notes.map((name) => byId(`note-${name}`))),
    ...copies("Failures and other findings", [...findings, ...more]),
  );
  byId("op").showModal();
}

byId("matrix").tBodies[0].addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  if (!row || target.closest("a")) return;
  row.querySelector("button").focus(); // where the focus returns when the dialog closes
  open(ops[row.sectionRowIndex]);
});
byId("op").addEventListener("click", ({ target }) => target === byId("op") && target.close());
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("reset", () => setTimeout(applyFilters));
byId("filters").hidden = false;
applyFilters();
