// The four views. Each makes its cards, once, and returns what fills them under a filter.
const M = MEASURES;
const isNarrowed = ({ item, place }) => item.depth > 0 || place.depth > 0;
const nameColumn = (title, choose) => ({ title, of: (row) => row.member.name, choose: choose && ((row) => choose(row.member)) });
const parentColumn = (title) => ({ title, of: (row) => row.member.path.at(-2).name });
const MONTH_COLUMN = { title: "Month", of: entryName, order: (row) => row.month, choose: (row) => chooseMonth(row.month) };
const BELOW = "Small figures are those of the year before.";

// Year-before figures stand under a row's own only where they cover the same months.
function figureColumns(names, { isLikeForLike, comparison }) {
  const changed = M[names[0]], change = (row) => changeOf(changed, row);
  const columns = names.map((name) => M[name]).map(({ title, kind, of }) => ({
    title, kind, of: (row) => of(row.now), before: isLikeForLike ? (row) => of(row.before) : null,
  }));
  const changeColumn = {
    title: "Change", kind: SHARE, of: change, text: (row) => changeText(change(row)), style: (row) => ({ class: verdict(change(row)) }),
    below: isLikeForLike ? null : (row) => `${short(changed.kind, changed.of(row.compared))} from ${short(changed.kind, changed.of(row.before))}`,
  };
  return comparison ? [columns[0], changeColumn, ...columns.slice(1)] : columns;
}
const tableNote = (filter) => (filter.isLikeForLike ? BELOW : filter.comparison ? comparisonText(filter) : "");

function fillMonths(table, title, names, filter, rows) {
  const shown = rows.filter((row) => !row.gap && filter.from <= row.month && row.month <= filter.to).reverse();
  const hasBefore = shown.some((row) => row.before);
  table(title, hasBefore ? BELOW : "", [MONTH_COLUMN, ...figureColumns(names, { isLikeForLike: hasBefore, comparison: hasBefore })], shown);
}

// A chart of a month or a quarter shows the rest of its year faintly.
const chartSpan = (filter) => periods.get(`${filter.period.year ?? ""}`);
const measureChart = ({ title, kind, of }, rows) => ({
  title: `${title} by month`, kind, rows, series: [{ name: title, of: (row) => of(row.now) }], before: (row) => of(row.before),
});
const hasSameDays = () => endsEarly && hasSales(lastMonth - 12) && !isPartial(lastMonth - 12);
const sameDaysName = (yearsBack) => `${lastDay.slice(8) > 1 ? "1 – " : ""}${Number(lastDay.slice(8))} ${monthName(lastMonth - 12 * yearsBack)}`;

// The partial month alone is set beside the same days. Those are known for all sales together.
function totals(filter, figuresOf = total) {
  const row = compared(filter, figuresOf), [now, before] = data.sameDays;
  if (!(filter.from === lastMonth && filter.to === lastMonth && hasSameDays()) || isNarrowed(filter)) return row;
  return { ...row, compared: now, before, note: `Changes are from the same days a year before, ${sameDaysName(1)}.` };
}

// A ranking ignores its own filter, so that it shows the choice among the others.
const categoryBars = (bars, filter) =>
  bars(filter, breakdown({ ...filter, item: items[0] }, { item: CATEGORY }), { choose: chooseItem, chosen: filter.item.path[CATEGORY] });
const subcategoryBars = (bars, filter) =>
  bars(filter, breakdown({ ...filter, item: filter.item.path[CATEGORY] ?? items[0] }, { item: SUBCATEGORY }), { choose: chooseItem, chosen: filter.item });
const countryBars = (bars, filter) =>
  bars(filter, breakdown({ ...filter, place: places[0] }, { place: COUNTRY }), { choose: choosePlace, chosen: filter.place });

function overview(parent) {
  const kpis = keyFigures(parent, ["revenue", "profit", "orders", "customers", "returnRate"]);
  const chart = monthChart(parent, "trend", "full");
  const categories = ranking(parent, "category-bars", "third", "Revenue by category", M.revenue, 6);
  const subcategories = ranking(parent, "leading-subcategory-bars", "third", "Revenue by subcategory", M.revenue, 6);
  const countries = ranking(parent, "country-bars", "third", "Revenue by country", M.revenue, 6);
  const table = dataTable(parent, "months", "full", 6);
  const shown = element("select", { "aria-label": "Figure in the chart", onchange: () => go({ measure: shown.value === "revenue" ? "" : shown.value }) });
  shown.append(...CHARTED.map((name) => new Option(M[name].title, name)));
  chart.tools.append(shown);
  return (filter) => {
    const absent = isNarrowed(filter) ? { customers: "Not counted by category or country" } : {};
    kpis(filter, totals(filter, (span) => ({ ...total(span), ...customers(span) })), absent);
    const rows = monthly(chartSpan(filter), salesOfMonth(filter));
    shown.value = filter.measure;
    chart(filter, measureChart(M[filter.measure], rows));
    categoryBars(categories, filter);
    subcategoryBars(subcategories, filter);
    countryBars(countries, filter);
    fillMonths(table, "Months", ["revenue", "profit", "margin", "orders", "units", "returned", "returnRate"], filter, rows);
  };
}
const CHARTED = ["revenue", "profit", "orders", "units"];

function productsView(parent) {
  const kpis = keyFigures(parent, ["revenue", "margin", "units", "returned", "returnRate"]);
  const subcategories = ranking(parent, "subcategory-bars", "third", "Revenue by subcategory", M.revenue);
  const best = ranking(parent, "product-bars", "third", "Products with the most revenue", M.revenue);
  const returned = ranking(parent, "returned-bars", "third", "Most returned products, in units", M.returned);
  const chart = monthChart(parent, "returns-trend", "full");
  const groups = dataTable(parent, "categories", "full"), table = dataTable(parent, "products", "full");
  const names = ["revenue", "profit", "orders", "units", "returned", "returnRate"];
  return (filter) => {
    kpis(filter, totals(filter));
    const products = breakdown(filter, { item: PRODUCT }), columns = figureColumns(names, filter);
    subcategoryBars(subcategories, filter);
    best(filter, products);
    returned(filter, products, { aside: ({ now }) => (now.units ? `${tenths(now.returned / now.units)} of sold` : null) });
    chart(filter, measureChart(M.returnRate, monthly(chartSpan(filter), salesOfMonth(filter))));
    const [title, one, depth] = filter.item.depth ? ["Subcategories", "Subcategory", SUBCATEGORY] : ["Categories", "Category", CATEGORY];
    groups(title, tableNote(filter), [nameColumn(one, chooseItem), ...columns], breakdown(filter, { item: depth }));
    table("Products", tableNote(filter), [nameColumn("Product"), parentColumn("Subcategory"), ...columns], products);
  };
}

function cohortRows({ from, to }) {
  const rows = new Map();
  for (let n = 0; n < cohorts.length; n++) {
    const month = cohorts.month[n];
    if (month < from || month > to) continue;
    if (!rows.has(month)) rows.set(month, { month, bought: [] });
    rows.get(month).bought[cohorts.since[n]] = cohorts.customers[n];
  }
  return [...rows.values()].reverse();
}

function cohortColumns(rows) {
  const share = (row, since) => (isPartial(row.month + since) ? null : (row.bought[since] ?? 0) / row.bought[0]);
  const later = Array.from({ length: 12 }, (_, n) => n + 1);
  const greatest = Math.max(1e-9, ...rows.flatMap((row) => later.map((since) => share(row, since))));
  return [
    { ...MONTH_COLUMN, title: "First order", choose: null },
    { title: "Customers", kind: COUNT, of: (row) => row.bought[0] },
    ...later.map((since) => ({
      title: `+${since}`, kind: SHARE, of: (row) => share(row, since),
      style: (row) => ({ style: `background: rgb(42 157 143 / ${(0.6 * share(row, since)) / greatest})` }),
    })),
  ];
}

function customersView(parent) {
  const kpis = keyFigures(parent, ["customers", "newcomers", "returning", "customerValue"]);
  const chart = monthChart(parent, "customers-trend", "full");
  const segments = dataTable(parent, "segments", "full"), best = dataTable(parent, "top-customers", "half");
  const table = dataTable(parent, "customer-months", "half", 8), retention = dataTable(parent, "cohorts", "full", 12);
  const column = (title, kind, field) => ({ title, kind, of: (row) => row[field] });
  const allRevenue = data.segments.reduce((sum, row) => sum + row.revenue, 0);
  const segmentRows = data.segmentRules.flatMap(([name, meaning]) => data.segments.filter((row) => row.name === name).map((row) => ({ ...row, meaning })));
  return (filter) => {
    kpis(filter, compared(filter, customers), filter.period.id ? {} : { returning: "Choose a period to count those who had bought before it" });
    const rows = monthly(chartSpan(filter), (month) => customers({ from: month, to: month }));
    const series = [M.returning, M.newcomers].map(({ title, of }) => ({ name: title, of: (row) => of(row.now) }));
    chart(filter, { title: "Buying customers by month", kind: COUNT, rows, series, before: (row) => M.customers.of(row.before) });
    segments("Segments", `All customers as of ${dayName(lastDay)}; days are averages. No filter applies.`, [
      column("Segment", null, "name"), column("Customers", COUNT, "customers"), column("Revenue", MONEY, "revenue"),
      { title: "Share of revenue", kind: SHARE, of: (row) => ratio(row.revenue, allRevenue) },
      { title: "Days since last order", kind: COUNT, of: (row) => Math.round(row.days / row.customers) },
      column("Who they are", null, "meaning"),
    ], segmentRows);
    const { year, group } = filter.period, whole = year && group !== "Years" ? " Months and quarters do not apply." : "";
    best(
      "Top customers", `Only the ${data.topCustomers} with the most revenue ${year ? `in ${year}` : "of all time"} are listed.${whole}`,
      [column("Customer", null, "name"), column("Segment", null, "segment"), column("Orders", COUNT, "orders"), column("Revenue", MONEY, "revenue")],
      data.customers.filter((row) => row.year === (year ?? 0)),
    );
    fillMonths(table, "Customers by month", ["customers", "newcomers", "returning"], filter, rows);
    const groups = cohortRows(filter);
    retention("Who comes back", "The share of each month's new customers who bought again 1 to 12 months later. A dash is a month that is not complete.", cohortColumns(groups), groups);
  };
}

function territoriesView(parent) {
  const kpis = keyFigures(parent, ["revenue", "profit", "orders", "orderValue", "returnRate"]);
  const chart = monthChart(parent, "countries-trend", "wide");
  const bars = ranking(parent, "territory-bars", "third", "Revenue by country", M.revenue);
  const countries = dataTable(parent, "countries", "full"), regions = dataTable(parent, "regions", "full");
  const names = ["revenue", "profit", "margin", "orders", "orderValue", "returnRate"];
  // By all their revenue, so that a country keeps its colour under every filter.
  const ranked = breakdown(EVERYTHING, { place: COUNTRY }).map((row) => row.member), leading = ranked.slice(0, COLORS.length - 1);
  return (filter) => {
    kpis(filter, totals(filter));
    const series = (filter.place.depth ? [filter.place] : leading).map((place) => {
      const figures = salesOfMonth({ ...filter, place });
      return { name: place.name, color: COLORS.at(leading.indexOf(place)), of: (row) => figures(row.month).revenue, choose: () => choosePlace(place) };
    });
    const rest = (row) => series.reduce((left, { of }) => left - of(row), row.now.revenue);
    const others = !filter.place.depth && ranked.length > leading.length ? [{ name: "All others", of: rest }] : [];
    const rows = monthly(chartSpan(filter), salesOfMonth(filter));
    chart(filter, { title: "Revenue by month and country", kind: MONEY, rows, series: [...series, ...others], before: (row) => M.revenue.of(row.before) });
    countryBars(bars, filter);
    const columns = figureColumns(names, filter);
    countries("Countries", tableNote(filter), [nameColumn("Country", choosePlace), ...columns], breakdown(filter, { place: COUNTRY }));
    regions("Regions", tableNote(filter), [nameColumn("Region"), parentColumn("Country"), ...columns], breakdown(filter, { place: REGION }));
  };
}

const VIEWS = new Map([
  ["", { title: "Overview", make: overview }],
  ["products", { title: "Products and returns", make: productsView }],
  ["customers", { title: "Customers", make: customersView, byPeriodOnly: true }],
  ["territories", { title: "Territories", make: territoriesView }],
]);
