// The tables of marks, and their filters.

function readTable(table, ops) {
  // The overall column has no axis.
  const columns = [...table.tHead.querySelectorAll("[data-label]")].map((heading) => ({ heading, ...heading.dataset }));
  const body = table.tBodies[0];
  const rows = [...body.rows].map((row) => ({ row, op: ops.get(row.dataset.op), drawnFor: "[]" }));
  return { table, body, columns, rows, foot: table.nextElementSibling };
}

// `RowMaker._mark` in rows.py does the same for the unfiltered table.
function markOf(views, axis, signs) {
  if (!views.length) return [];
  const lowest = views.reduce((rank, view) => Math.min(rank, view.rank), Infinity);
  let sign = signs[lowest];
  const isBlamed = (view) => (axis === undefined ? view.blamed_axes.length : view.blamed_axes.includes(axis));
  if (sign.style === "supported" && views.some(isBlamed)) sign = signs.find(({ style }) => style === "partial");
  const total = views.filter((view) => view.supported || signs[view.rank].isResult);
  const pieces = [signElement(sign)];
  if (total.length && total.every((view) => view.needs.length)) pieces.push(element("sup", "", "*"));
  if (sign.isResult && total.length > 1) {
    pieces.push(element("small", "", `${views.filter((view) => view.rank === lowest).length}/${total.length}`));
  }
  return pieces;
}

// A filter narrows the marks of the other axes only. With fp8 chosen, the fp16 column still tells the truth
// about fp16; were it narrowed too, it would go blank, and a blank means "not implemented".
function drawMarks({ row, op }, columns, chosen, signs) {
  row.querySelectorAll(".mark").forEach((mark, index) => {
    const { axis, value } = columns[index];
    const isInColumn = ({ values }) => axis === undefined || values.get(axis) === value;
    const cells = op.cells.filter((cell) => isInColumn(cell) && hasValues(cell.values, chosen, axis));
    mark.replaceChildren(...markOf(cells.map((cell) => cell.view), axis, signs));
    mark.classList.toggle("aside", chosen.has(axis) && chosen.get(axis) !== value);
  });
}

// The ops that pass the filters, each with whether it supports the chosen values.
function matchingOps(view, { ops, signs }) {
  const chosen = chosenValues(view, "axis.");
  const words = (view.get("search") ?? "").split(/[\s_/]+/).map(searchable);
  const [family, sign] = [view.get("family"), view.get("sign")];
  const matching = new Map();
  for (const op of ops.values()) {
    if (family && op.family !== family) continue;
    if (!words.every((word) => op.words.includes(word))) continue;
    const cells = chosen.size ? op.cells.filter((cell) => hasValues(cell.values, chosen)) : op.cells;
    if (chosen.size && !cells.length) continue;
    if (sign && !cells.some((cell) => signs[cell.view.rank].name === sign)) continue;
    matching.set(op, !chosen.size || cells.some((cell) => cell.view.supported));
  }
  return matching;
}

function drawTable({ table, body, columns, rows, foot }, view, matching, data) {
  const chosen = chosenValues(view, "axis.");
  const drawnFor = JSON.stringify([...chosen]);
  const working = rows.filter(({ op }) => matching.get(op) === true);
  const others = rows.filter(({ op }) => matching.get(op) === false);
  const limit = Number(view.get("rows")) || data.rowsAtFirst;
  const shown = [...working, ...others].slice(0, limit);
  for (const entry of shown) {
    if (entry.drawnFor !== drawnFor) drawMarks(entry, columns, chosen, data.signs);
    entry.drawnFor = drawnFor;
    entry.row.className = matching.get(entry.op) ? "" : "off";
  }
  body.replaceChildren(...shown.map(({ row }) => row));
  for (const { heading, axis, value } of columns) heading.classList.toggle("chosen", chosen.has(axis) && chosen.get(axis) === value);

  const total = working.length + others.length;
  const [message, more] = foot.children;
  table.hidden = !total;
  message.textContent = total ? `The first ${shown.length} of ${counted(total, "op")}.` : "No op of this table passes the filters.";
  more.hidden = shown.length === total;
  more.dataset.rows = limit * 3;
  foot.hidden = total > 0 && more.hidden;
}

function drawTables(tables, view, data) {
  const matching = matchingOps(view, data);
  for (const table of tables) drawTable(table, view, matching, data);
  const working = [...matching.values()].filter(Boolean).length;
  const rest = matching.size > working ? `; ${matching.size - working} more implemented, not supported` : "";
  byId("shown").value = `${working.toLocaleString("en")} of ${counted(data.ops.size, "op")}${rest}`;
}
