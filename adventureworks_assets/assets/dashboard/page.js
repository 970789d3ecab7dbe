"use strict";
const { periods, months, quality } = JSON.parse(document.getElementById("figures").textContent);
const MAIN = "#1f5f99", SECOND = "#2fa68a";
const INCOMES = ["Low", "Average", "High", "Very High", "Unknown"];
const byId = (id) => document.getElementById(id);
const format = (options) => (value) => new Intl.NumberFormat("en-US", options).format(value ?? 0);
const count = format({});
const money = format({ style: "currency", currency: "USD" });
const shortMoney = format({ style: "currency", currency: "USD", notation: "compact", maximumSignificantDigits: 3 });
const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(2)}%`);
const returnRate = (row) => (row.units ? row.returned / row.units : null);
const monthName = (day) => new Date(day).toLocaleDateString("en-US", { month: "short", year: "numeric", timeZone: "UTC" });
// Plotly reads a few tags in labels, so names are escaped for it. Tables use textContent.
const label = (text) => String(text ?? "Unknown").replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

function add(parent, tag, text, className) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  if (className) element.className = className;
  return element;
}

// A column is [heading, text of a row, optional decoration of its cell].
function drawTable(id, rows, columns) {
  byId(id).replaceChildren();
  const head = byId(id).createTHead().insertRow(), body = byId(id).createTBody();
  columns.forEach(([heading]) => add(head, "th", heading));
  for (const row of rows) {
    const line = body.insertRow();
    columns.forEach(([, text, decorate]) => {
      const cell = add(line, "td", text(row));
      decorate?.(cell, row, rows);
    });
  }
}

const barOf = (field) => (cell, row, rows) => {
  cell.className = "bar";
  cell.style.setProperty("--share", `${(100 * row[field]) / Math.max(...rows.map((each) => each[field]), 1)}%`);
};
const ORDERS = ["Orders", (row) => count(row.orders)];
const REVENUE = ["Revenue", (row) => money(row.revenue)];
const RATE = ["Return rate", (row) => percent(returnRate(row))];

function drawChart(id, traces, layout) {
  const shared = {
    margin: { l: 8, r: 8, t: 4, b: 8 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#5d6b7a" },
    legend: { orientation: "h", x: 0, y: 1.12 },
    dragmode: false,
  };
  for (const axis of ["xaxis", "yaxis"]) layout[axis] = { automargin: true, fixedrange: true, gridcolor: "#edf0f4", zeroline: false, ticklabelstandoff: 6, ...layout[axis] };
  Plotly.react(id, traces, { ...shared, ...layout }, { displayModeBar: false, responsive: true });
}

function drawBars(id, rows, name, field, text) {
  const values = rows.map((row) => Number(row[field]));
  const bars = {
    type: "bar", orientation: "h", x: values, y: rows.map((_, n) => n), text: rows.map((row) => text(row[field])),
    textposition: "outside", cliponaxis: false, hoverinfo: "skip", marker: { color: MAIN },
  };
  drawChart(id, [bars], {
    xaxis: { visible: false, range: [0, 1.25 * Math.max(...values, 1)] },
    yaxis: { autorange: "reversed", showgrid: false, tickvals: bars.y, ticktext: rows.map((row) => `${label(row[name])}  `) },
  });
}

function drawKpis(period, shown) {
  const total = { ...period.totals[0], ...period.buyers[0] };
  const last = shown.findLast((month) => month.orders);
  const earlier = last && new Date(Date.parse(last.month) - 1).toISOString().slice(0, 8) + "01";
  const before = last && (months.find((month) => month.month === earlier) ?? { month: earlier });
  byId("kpis").replaceChildren();
  for (const [id, title, value, text, better] of [
    ["revenue", "Revenue", (row) => row.revenue, money, 1],
    ["profit", "Profit", (row) => row.profit, money, 1],
    ["orders", "Orders", (row) => row.orders, count, 1],
    ["buyers", "Buying customers", (row) => row.customers, count, 1],
    ["return-rate", "Return rate", returnRate, percent, -1],
  ]) {
    const card = add(byId("kpis"), "div", undefined, "kpi");
    card.id = id;
    add(card, "h2", title);
    add(card, "strong", text(value(total)));
    if (!last) continue;
    const line = add(card, "p", `${monthName(last.month)}: ${text(value(last))} `);
    const change = (value(last) - value(before)) / Math.abs(value(before));
    if (Number.isFinite(change) && change) {
      add(line, "span", `${change > 0 ? "▲" : "▼"}\u00a0${Math.abs(100 * change).toFixed(1)}%`, `change ${change * better > 0 ? "good" : "bad"}`);
    }
    add(card, "p", `${monthName(before.month)}: ${text(value(before))}`);
  }
}

function drawTrends(shown) {
  const x = shown.map((month) => month.month), of = (field) => shown.map((month) => Number(month[field]));
  const line = (name, field, color, fillcolor) => ({
    name, x, y: of(field), mode: "lines+markers", marker: { size: 4 }, line: { color, width: 2.5 }, fill: "tozeroy", fillcolor, hovertemplate: "%{y:$,.2f}",
  });
  const xaxis = () => ({ type: "date", showgrid: false, tickformat: "%b %Y", hoverformat: "%B %Y", nticks: 7 });
  drawChart("revenue-chart", [line("Revenue", "revenue", MAIN, "#1f5f991a"), line("Profit", "profit", SECOND, "#2fa68a26")], {
    hovermode: "x unified", xaxis: xaxis(), yaxis: { tickformat: "$~s", rangemode: "tozero" },
  });
  drawChart("orders-chart", [{ type: "bar", name: "Orders", x, y: of("orders"), marker: { color: MAIN }, hovertemplate: "%{y:,}" }], {
    hovermode: "x unified", xaxis: { ...xaxis(), nticks: 4 }, yaxis: { tickformat: "," },
  });
}

function draw() {
  const year = byId("year").value, period = periods[year], ranking = byId("product-ranking").value;
  const shown = months.filter((month) => year === "all" || month.month.startsWith(year));
  byId("span").textContent = shown.length ? `${monthName(shown[0].month)} to ${monthName(shown.at(-1).month)}` : "No sales yet";
  drawKpis(period, shown);
  drawTrends(shown);
  const usual = returnRate(period.totals[0] ?? {});
  drawTable("products", period[ranking], [
    ["Product", (row) => row.product_name],
    [...ORDERS, ranking === "products" ? undefined : barOf("orders")],
    [...REVENUE, ranking === "products" ? barOf("revenue") : undefined],
    [...RATE, (cell, row) => cell.classList.toggle("high", returnRate(row) > 1.5 * usual)],
  ]);
  drawTable("customers", period.customers, [["Customer", (row) => row.full_name], ORDERS, [...REVENUE, barOf("revenue")]]);
  drawTable("categories", period.categories, [["Category", (row) => row.category_name], ORDERS, REVENUE, RATE]);
  drawTable("countries", period.countries, [["Country", (row) => row.country], ORDERS, [...REVENUE, barOf("revenue")]]);
  drawBars("categories-chart", period.categories, "category_name", "revenue", shortMoney);
  drawBars("regions-chart", period.regions, "region", "revenue", shortMoney);
  const incomes = [...period.incomes].sort((one, other) => INCOMES.indexOf(one.income_level) - INCOMES.indexOf(other.income_level));
  drawBars("incomes-chart", incomes, "income_level", "orders", count);
  drawBars("occupations-chart", period.occupations, "occupation", "orders", count);
}

const years = Object.keys(periods).filter((period) => period !== "all");
byId("year").append(new Option("All years", "all"), ...years.map((year) => new Option(year, year)));
byId("year").onchange = byId("product-ranking").onchange = draw;
drawTable("accounting", quality.tables, [
  ["Table", (row) => row.table],
  ...Object.entries({ Read: "read", Loaded: "loaded", Duplicate: "duplicate", Superseded: "superseded", "Set aside": "quarantined" })
    .map(([heading, fate]) => [heading, (row) => count(row[fate])]),
]);
draw();
