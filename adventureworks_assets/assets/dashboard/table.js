// Tables that sort, search and download. A column has a `title` and `of(row)`, and a `kind` if it holds figures.
// It may have `before(row)`, `order(row)`, `text(row)`, `below(row)`, `style(row)` and `choose(row)`.
const FIRST_ROWS = 10;

function csvCell(value) {
  if (typeof value !== "string") return value ?? "";
  // A spreadsheet would run text that begins like a formula.
  return `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`;
}

function download(name, columns, rows) {
  const fields = columns.flatMap((column) => [column, ...(column.before ? [{ ...column, title: `${column.title}, year before`, of: column.before }] : [])]);
  const plain = ({ kind, of }, row) => (kind && of(row) !== null ? kind.plain(of(row)) : of(row));
  const lines = [fields.map((field) => field.title), ...rows.map((row) => fields.map((field) => plain(field, row)))];
  const text = `\ufeff${lines.map((line) => line.map(csvCell).join(",")).join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  element("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function tableCell(column, row, isFirst, id) {
  const text = column.text?.(row) ?? (column.kind ? column.kind.text(column.of(row)) : column.of(row));
  const before = column.before?.(row) ?? null;
  const below = column.below?.(row) ?? (before === null ? null : column.kind.text(before));
  return element(
    isFirst ? "th" : "td",
    { scope: isFirst ? "row" : null, class: column.kind ? null : "text", ...column.style?.(row) },
    column.choose ? element("button", { type: "button", class: "link", id, onclick: () => column.choose(row) }, text) : text,
    below === null ? null : element("small", {}, element("span", { class: "unseen" }, column.before ? " year before: " : " "), below),
  );
}

function dataTable(parent, id, width, firstRows = FIRST_ROWS) {
  const table = element("table", { "aria-labelledby": `${id}-title` });
  const more = element("button", { type: "button", class: "link more", onclick: () => ((showsAll = !showsAll), draw()) });
  const found = element("p", { class: "note", role: "status" });
  const scroll = element("div", { class: "scroll", tabindex: 0, role: "group", "aria-labelledby": `${id}-title` }, table);
  const parts = card(parent, id, width, scroll, found, more);
  const search = element("input", { type: "search", placeholder: "Search", oninput: () => draw() });
  parts.tools.append(search, element("button", { type: "button", onclick: () => download(id, columns, matching()) }, "Download CSV"));
  let columns, rows, sorted = {}, showsAll = false;

  function matching() {
    const wanted = search.value.trim().toLowerCase(), texts = columns.filter((column) => !column.kind);
    const kept = rows.filter((row) => texts.some((column) => column.of(row).toLowerCase().includes(wanted)));
    const column = columns.find(({ title }) => title === sorted.title), key = column?.order ?? column?.of;
    const compare = (one, other) => (typeof one === "string" ? byName({ name: one }, { name: other }) : one - other);
    // Rows without a figure come last either way.
    return key ? kept.sort((one, other) => (key(one) === null) - (key(other) === null) || sorted.sign * compare(key(one), key(other))) : kept;
  }

  function heading({ title, kind }, n) {
    const isSorted = title === sorted.title, buttonId = `${id}-sort-${n}`;
    const sort = () => {
      sorted = { title, sign: isSorted ? -sorted.sign : kind ? -1 : 1 };
      draw();
      byId(buttonId).focus();
    };
    const order = isSorted ? (sorted.sign > 0 ? "ascending" : "descending") : null;
    // Chromium does not repeat a heading with a button in it on later pages.
    const label = display.printing ? title : element("button", { type: "button", id: buttonId, onclick: sort }, title);
    return element("th", { scope: "col", class: kind ? null : "text", "aria-sort": order }, label);
  }

  function draw() {
    const kept = matching(), shown = showsAll || display.printing ? kept : kept.slice(0, firstRows);
    const line = (row) => element("tr", {}, ...columns.map((column, n) => tableCell(column, row, !n, `${id}-row-${row.member?.id ?? row.month}`)));
    table.replaceChildren(element("thead", {}, element("tr", {}, ...columns.map(heading))), element("tbody", {}, ...shown.map(line)));
    found.textContent = search.value.trim() ? `${kept.length} of ${rows.length} rows match “${search.value.trim()}”` : rows.length ? "" : "None in this selection";
    more.hidden = kept.length <= firstRows;
    more.textContent = showsAll ? `Show the first ${firstRows}` : `Show all ${COUNT.text(kept.length)}`;
  }

  return (title, note, newColumns, newRows) => {
    [parts.title.textContent, parts.note.textContent, columns, rows] = [title, note, newColumns, newRows];
    search.setAttribute("aria-label", `Search ${title}`);
    draw();
  };
}
