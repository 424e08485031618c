// The dialog of one op: its failures, its cells, and the notes and known problems that bear on them.

const MOST_CELLS_DRAWN = 1000;

function tableHeading(scope, text) {
  return Object.assign(element("th", scope === "row" ? "name" : "", text), { scope });
}

function referenceTo(kind, name, text) {
  return link(`#${kind}-${encodeURIComponent(name)}`, "", text);
}

function gridCell(op, { values, view }, label, signs) {
  const outcome = [signElement(signs[view.rank]), element("span", "", view.lines.join("\n"))];
  const isLink = view.troubled > 0;
  const made = element("td", "", isLink ? link(`#${viewOfOp(op.name, values)}`, "outcome", ...outcome) : element("div", "outcome", ...outcome));
  made.dataset.label = label;
  for (const name of view.causes) made.append(referenceTo("note", name, `see note ${name}`));
  for (const name of view.needs) made.append(referenceTo("note", name, `needs note ${name}`));
  for (const name of view.problems) made.append(referenceTo("problem", name, `△ ${name}`));
  return made;
}

// The op's last axis runs across, and the others down.
function grid(op, cells, signs) {
  const [down, across] = [op.axes.slice(0, -1), op.axes.at(-1)];
  const labelOf = (cell) => cell.values.get(across) ?? "";
  const labels = new Set(cells.map(labelOf));
  const table = element("table", "grid stacks");
  const headings = down.length ? [down.join(" · "), ...labels] : [...labels];
  if (op.axes.length) table.createTHead().insertRow().append(...headings.map((text) => tableHeading("col", text)));
  const body = table.createTBody();
  cells.slice(0, MOST_CELLS_DRAWN).forEach((cell, index) => {
    if (index % labels.size === 0) {
      const row = body.insertRow();
      if (down.length) row.append(tableHeading("row", down.map((axis) => cell.values.get(axis)).join(" · ")));
    }
    body.lastChild.append(gridCell(op, cell, labelOf(cell), signs));
  });
  if (cells.length <= MOST_CELLS_DRAWN) return [table];
  return [table, element("p", "help", `The first ${MOST_CELLS_DRAWN} of ${cells.length} cells. Choose a mark to see fewer.`)];
}

// Copies of elements of the page. A link inside the dialog finds its target by `data-copy-of`.
function copiesOf(originals) {
  return originals.map((original) => {
    const copy = original.cloneNode(true);
    if (original.id) copy.dataset.copyOf = original.id;
    copy.removeAttribute("id");
    return copy;
  });
}

const titled = (title, children) => (children.length ? [element("h3", "part", title), ...children] : []);

function failuresOf(op, cells, chosen) {
  const cards = [...document.querySelectorAll("#targets .target")].filter(
    ({ dataset }) => dataset.op === op.name && hasValues(new Map(Object.entries(JSON.parse(dataset.cell))), chosen),
  );
  const leftOut = cells.reduce((sum, cell) => sum + cell.view.troubled, 0) - cards.length;
  const rest = leftOut > 0 ? [element("p", "left-out", `${leftOut.toLocaleString("en")} more are in results.json.`)] : [];
  return titled("Failures", [...copiesOf(cards), ...rest]);
}

function drawDialog(op, view, row, signs) {
  const chosen = new Map([...chosenValues(view, "cell.")].filter(([axis]) => op.axes.includes(axis)));
  const cells = op.cells.filter((cell) => hasValues(cell.values, chosen));
  const problems = new Set(cells.flatMap((cell) => cell.view.problems));
  const failures = failuresOf(op, cells, chosen);
  const cellsPart = titled("Cells", cells.length ? grid(op, cells, signs) : [element("p", "", "It has no such cells.")]);
  const whole = link(`#${viewOfOp(op.name)}`, "", "Show all its cells");

  byId("op-name").textContent = op.name;
  byId("op-body").replaceChildren(
    ...copiesOf([...row.querySelectorAll(".details")]),
    ...(chosen.size ? [element("p", "scope", "Only ", element("strong", "", [...chosen.values()].join(" · ")), ". ", whole)] : []),
    // Someone who chose a red mark or a red cell came for its failures.
    ...(chosen.size || cells.length === 1 ? [...failures, ...cellsPart] : [...cellsPart, ...failures]),
    ...titled("Known problems", copiesOf([...problems].map((name) => byId(`problem-${name}`)))),
    ...titled("Notes", copiesOf(op.notes.map((name) => byId(`note-${name}`)))),
  );
  if (byId("op").open) byId("op-body").focus(); // the link that had the focus is gone
  else byId("op").showModal();
  byId("op-body").scrollTop = 0;
}
