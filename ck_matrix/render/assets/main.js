// Every action changes the address, and `draw` makes the page match the address.

function jumpTo(target) {
  if (!target) return;
  document.querySelector(".found")?.classList.remove("found");
  target.classList.add("found");
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

// The clipboard API is missing on plain http, where many CI servers keep their reports. This works there too.
function copyCommand(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

document.addEventListener("DOMContentLoaded", () => {
  const data = readData();
  const tables = [...document.querySelectorAll("table.marks")].map((table) => readTable(table, data.ops));
  const rowOf = new Map(tables.flatMap(({ rows }) => rows.map(({ op, row }) => [op, row])));
  const [form, dialog] = [byId("filters"), byId("op")];
  const controls = [...form.querySelectorAll("input, select")];
  let tablesDrawnFor;

  function draw() {
    const view = currentView();
    for (const control of controls) {
      const wanted = view.get(control.name) ?? "";
      if (control.value !== wanted) control.value = wanted;
      if (wanted) control.closest("details")?.setAttribute("open", "");
    }
    // Moving the rows would take the focus from the op's button, to which it returns after the dialog.
    const filters = JSON.stringify([view.get("rows"), ...controls.map(({ name }) => view.get(name))]);
    if (filters !== tablesDrawnFor) drawTables(tables, view, data);
    tablesDrawnFor = filters;
    const op = data.ops.get(view.get("op"));
    if (op) drawDialog(op, view, rowOf.get(op), data.signs);
    else dialog.close();
  }

  function go(view, replace = false) {
    history[replace ? "replaceState" : "pushState"](null, "", `#${view}`);
    draw();
  }

  function openRow({ body, columns }, target) {
    const row = target.closest("tr");
    if (row?.parentNode !== body || target.closest("a")) return;
    const values = chosenValues(currentView(), "axis.");
    const mark = target.closest(".mark");
    const column = mark?.firstChild && columns[[...row.querySelectorAll(".mark")].indexOf(mark)];
    if (column?.axis !== undefined) values.set(column.axis, column.value);
    row.querySelector("button").focus({ preventScroll: true });
    go(viewOfOp(row.dataset.op, values));
  }

  // A plain link to a place in the page would wipe the filters from the address.
  function followLink(anchor) {
    const address = anchor.getAttribute("href").slice(1);
    const wanted = new URLSearchParams(address.includes("=") ? address : `at=${address}`);
    const id = wanted.get("at");
    if (anchor.dataset.rows) {
      go(viewWith([["rows", anchor.dataset.rows]]), true);
    } else if (wanted.has("op")) {
      go(viewOfOp(wanted.get("op"), chosenValues(wanted, "cell.")));
    } else if (dialog.open) {
      jumpTo([...dialog.querySelectorAll("[data-copy-of]")].find((copy) => copy.dataset.copyOf === id));
    } else {
      go(viewWith([["at", id]]));
      jumpTo(byId(id));
    }
  }

  document.addEventListener("click", (event) => {
    const anchor = event.target.closest('a[href^="#"]');
    if (anchor && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
      event.preventDefault();
      followLink(anchor);
    } else if (event.target.matches(".copy")) {
      copyCommand(event.target);
    } else if (event.target === dialog) {
      dialog.close(); // a click beside the dialog lands on its backdrop
    }
  });
  for (const table of tables) table.body.addEventListener("click", ({ target }) => openRow(table, target));
  dialog.addEventListener("close", () => {
    if (!dialog.open && currentView().has("op")) go(viewOfOp(""));
  });

  form.addEventListener("input", ({ target }) => {
    // One search is one step for Back, however many keys it took.
    const isTypingOn = target.name === "search" && currentView().has("search");
    go(viewWith([[target.name, target.value], ["rows", ""]]), isTypingOn);
  });
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    go(new URLSearchParams());
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  window.addEventListener("popstate", draw);

  draw();
  jumpTo(byId(currentView().get("at")));
});
