"use strict";
// The scripts are joined into one, in the order common, table, dialog, main.
// Users' text reaches the page as text nodes alone, never as HTML.

// This runs before the body is parsed, so rows that the script will put aside are never laid out.
document.documentElement.classList.add("scripted");

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function link(href, className, ...children) {
  return Object.assign(element("a", className, ...children), { href });
}

function signElement(sign) {
  const made = element("b", `sign ${sign.style}`, sign.symbol);
  made.setAttribute("role", "img");
  made.setAttribute("aria-label", sign.name);
  return made;
}

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// The view lives in the address, after the #, so that reloading, sharing and Back all give the same view:
//   search, family, sign, axis.NAME   the filters
//   rows                              how many rows of a table are shown
//   op, cell.NAME                     the open dialog, and the values that narrow it
//   at                                the id of the place that was jumped to
function currentView() {
  const hash = location.hash.slice(1);
  return new URLSearchParams(hash.includes("=") || !hash ? hash : `at=${hash}`);
}

// The current view with some entries changed. An empty value removes its entry.
function viewWith(changes) {
  const view = currentView();
  view.delete("at");
  for (const [key, value] of changes) {
    if (value) view.set(key, value);
    else view.delete(key);
  }
  return view;
}

// The values that the view's `axis.` or `cell.` entries choose, by axis.
function chosenValues(view, prefix) {
  const entries = [...view].filter(([key]) => key.startsWith(prefix));
  return new Map(entries.map(([key, value]) => [key.slice(prefix.length), value]));
}

// The view with an op's dialog open at the cells that have these values, or with no op, closed.
function viewOfOp(name, values = new Map()) {
  const earlier = [...chosenValues(currentView(), "cell.").keys()].map((axis) => [`cell.${axis}`, ""]);
  const wanted = [...values].map(([axis, value]) => [`cell.${axis}`, value]);
  return viewWith([["op", name], ...earlier, ...wanted]);
}

// Whether a cell's values agree with all that are chosen, apart from those of one axis.
function hasValues(values, chosen, exceptAxis) {
  for (const [axis, value] of chosen) {
    if (axis !== exceptAxis && values.get(axis) !== value) return false;
  }
  return true;
}

// Case and punctuation do not count in a search, so "Stream-K" finds "streamk".
const searchable = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}\s]/gu, "");

// Unpacks what `script_data` in rows.py wrote.
function readData() {
  const data = JSON.parse(byId("data").textContent);
  const signs = data.signs.map(([name, symbol, style, isResult]) => ({ name, symbol, style, isResult }));
  const shapes = data.shapes.map((shape) => {
    let product = [[]];
    for (const [axis, values] of shape) {
      product = product.flatMap((start) => values.map((value) => [...start, [axis, value]]));
    }
    return { axes: shape.map(([axis]) => axis), cells: product.map((entries) => new Map(entries)) };
  });
  const ops = new Map();
  for (const { name, family, words, notes, shape, views } of data.ops) {
    const cells = shapes[shape].cells.map((values, index) => ({ values, view: data.views[views[index]] }));
    ops.set(name, { name, family, notes, cells, words: searchable(words), axes: shapes[shape].axes });
  }
  return { signs, ops, rowsAtFirst: data.rowsAtFirst };
}
