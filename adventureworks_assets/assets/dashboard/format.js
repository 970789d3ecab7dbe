// How figures are written. Money is held in ten-thousandths. A figure that does not exist is null.
const NONE = "–";
const formatter = (options, scale = "") => {
  const format = new Intl.NumberFormat("en-US", options);
  // As text, so that a half cent is rounded as a decimal.
  return (value) => (value == null ? NONE : format.format(scale ? `${value.toFixed(6)}${scale}` : value));
};
const DOLLARS = { style: "currency", currency: "USD" };
const shortMoney = formatter({ ...DOLLARS, notation: "compact", minimumSignificantDigits: 3, maximumSignificantDigits: 3 }, "e-4");
const percent = (digits) => formatter({ style: "percent", minimumFractionDigits: digits, maximumFractionDigits: digits });
const tenths = percent(1);

// A kind of figure: its text in full, in short and on an axis, and its plain number for a download.
const COUNT = { text: formatter({ maximumFractionDigits: 0 }), axis: formatter({ notation: "compact", maximumSignificantDigits: 3 }), plain: (value) => value };
const MONEY = {
  text: formatter(DOLLARS, "e-4"),
  short: (value) => (value === 0 ? "$0" : shortMoney(value)),
  axis: formatter({ ...DOLLARS, notation: "compact", maximumSignificantDigits: 3 }, "e-4"),
  plain: (value) => Math.round(value) / 1e4,
};
const RATE = { text: percent(2), axis: formatter({ style: "percent", maximumFractionDigits: 2 }), plain: (value) => Number(value.toFixed(6)), inPoints: true };
const SHARE = { ...RATE, text: tenths };
const short = (kind, value) => (kind.short ?? kind.text)(value);

const ratio = (part, whole) => (whole && part != null ? part / whole : null);
const measure = (title, kind, of, better = 1) => ({ title, kind, of: (row) => (row && of(row)) ?? null, better });
const MEASURES = {
  revenue: measure("Revenue", MONEY, (row) => row.revenue),
  profit: measure("Profit", MONEY, (row) => row.profit),
  margin: measure("Margin", SHARE, (row) => ratio(row.profit, row.revenue)),
  orders: measure("Orders", COUNT, (row) => row.orders),
  orderValue: measure("Revenue per order", MONEY, (row) => ratio(row.revenue, row.orders)),
  units: measure("Units sold", COUNT, (row) => row.units),
  returned: measure("Units returned", COUNT, (row) => (hasReturns ? row.returned : null), -1),
  returnRate: measure("Return rate", RATE, (row) => (hasReturns ? ratio(row.returned, row.units) : null), -1),
  customers: measure("Buying customers", COUNT, (row) => row.customers),
  newcomers: measure("New customers", COUNT, (row) => row.newcomers),
  returning: measure("Returning customers", COUNT, (row) => row.customers - row.newcomers),
  customerValue: measure("Revenue per customer", MONEY, (row) => ratio(row.spent, row.customers)),
};

// Rates change by points, and all else by a share of what it was.
function changeOf({ kind, of }, row) {
  const now = of(row.compared), before = of(row.before);
  if (now === null || before === null) return null;
  return kind.inPoints ? now - before : ratio(now - before, Math.abs(before));
}

function changeText(change, kind = COUNT) {
  if (change === null) return NONE;
  const size = kind.inPoints ? `${Math.abs(100 * change).toFixed(2)} pts` : tenths(Math.abs(change));
  return change ? `${change > 0 ? "▲" : "▼"}\u00a0${size}` : size;
}
const verdict = (change, better = 1) => (change ? (change * better > 0 ? "good" : "bad") : "");

// A month is 12 times its year, plus 0 for January.
const MONTHS = "January February March April May June July August September October November December".split(" ");
const yearOf = (month) => Math.floor(month / 12);
const monthOf = (day) => 12 * day.slice(0, 4) + (day.slice(5, 7) - 1);
const monthName = (month) => `${MONTHS[month % 12].slice(0, 3)} ${yearOf(month)}`;
const monthId = (month) => `${yearOf(month)}-${String((month % 12) + 1).padStart(2, "0")}`;
const dayName = (day) => `${Number(day.slice(8))} ${MONTHS[day.slice(5, 7) - 1]} ${day.slice(0, 4)}`;
const spanName = ({ from, to }) =>
  from === to ? monthName(to) : `${monthName(from).slice(0, yearOf(from) === yearOf(to) ? 3 : undefined)} – ${monthName(to)}`;
