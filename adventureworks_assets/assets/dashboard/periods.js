// Which periods there are, and which of their months can be set beside the year before.
const EVERYTHING = { from: 0, to: Infinity, item: items[0], place: places[0] };
const allMonths = sales(EVERYTHING, { month: true });
const months = [...allMonths.keys()].sort((one, other) => one - other);
const saleDays = new Map(data.saleDays.map((days) => [monthOf(days.first), days]));
const hasSales = (month) => saleDays.has(month);
const lastDay = data.saleDays.at(-1)?.last, lastMonth = lastDay && monthOf(lastDay);
const daysLeft = (day) => new Date(day.slice(0, 4), day.slice(5, 7), 0).getDate() - day.slice(8);
const endsEarly = Boolean(lastDay) && daysLeft(lastDay) > 0;
const QUIET_DAYS = 7;

// Beside a month without sales, a few quiet days are more likely holidays, and a week more likely missing data.
function isPartial(month) {
  if (month > lastMonth || (month === lastMonth && endsEarly)) return true;
  if (!hasSales(month)) return false;
  const { first, last } = saleDays.get(month);
  return (!hasSales(month - 1) && first.slice(8) > QUIET_DAYS) || (!hasSales(month + 1) && daysLeft(last) >= QUIET_DAYS);
}
const isComparable = (month) => [month, month - 12].every((each) => hasSales(each) && !isPartial(each));
const yearBefore = (span) => ({ ...span, from: span.from - 12, to: span.to - 12 });

// Each period runs from its first month with data to its last.
const periods = new Map([["", { id: "", name: "All time", from: months[0] ?? 0, to: months.at(-1) ?? 0 }]]);
for (const month of months) {
  const year = yearOf(month), quarter = `Q${Math.floor((month % 12) / 3) + 1}`;
  for (const [group, id, name] of [
    ["Years", `${year}`, `${year}`],
    ["Quarters", `${year}-${quarter}`, `${quarter} ${year}`],
    ["Months", monthId(month), monthName(month) + (isPartial(month) ? " (partial)" : "")],
  ]) periods.set(id, { group, id, name, year, from: month, ...periods.get(id), to: month });
}

// The period's latest stretch, of a year at most, that begins and ends with months that are complete in both years.
function comparable({ from, to }) {
  const found = months.filter((month) => from <= month && month <= to && isComparable(month));
  const last = found.at(-1);
  return found.length ? { from: found.find((month) => month > last - 12), to: last } : null;
}

// Every month of a span, except that more than three without any data are one entry, {gap}.
function timeline({ from, to }) {
  const entries = [];
  let previous;
  for (const month of months.filter((each) => from <= each && each <= to)) {
    const gap = { from: (previous ?? month) + 1, to: month - 1 };
    if (gap.to - gap.from >= 3) entries.push({ gap });
    else for (let empty = gap.from; empty <= gap.to; empty++) entries.push({ month: empty, gap: { from: empty, to: empty } });
    entries.push({ month });
    previous = month;
  }
  return entries;
}

// A row has the period's figures as `now`. `compared` and `before` are like with like, where there is such a thing.
function compared(filter, figuresOf) {
  const span = filter.comparison && { ...filter, ...filter.comparison }, now = figuresOf(filter);
  return span ? { now, compared: filter.isLikeForLike ? now : figuresOf(span), before: figuresOf(yearBefore(span)) } : { now };
}

// A row for each item or place at a depth that has figures in either year, the greatest revenue first.
function breakdown(filter, by) {
  const sides = compared(filter, (span) => sales(span, by));
  const ids = new Set([...sides.now.keys(), ...((filter.isLikeForLike && sides.before.keys()) || [])]);
  const side = (name, id) => sides[name] && (sides[name].get(id) ?? noSales());
  return [...ids]
    .map((id) => ({ member: (by.item ? items : places)[id], now: side("now", id), compared: side("compared", id), before: side("before", id) }))
    .sort((one, other) => other.now.revenue - one.now.revenue || byName(one.member, other.member) || one.member.id - other.member.id);
}

// A row for each entry of the timeline. `figuresOf` takes a month.
function monthly(span, figuresOf) {
  return timeline(span).map((entry) => {
    const now = entry.gap ? undefined : figuresOf(entry.month);
    return { ...entry, now, compared: now, before: now && isComparable(entry.month) ? figuresOf(entry.month - 12) : undefined };
  });
}

function salesOfMonth(filter) {
  const sums = sales({ ...filter, from: 0, to: Infinity }, { month: true });
  return (month) => sums.get(month) ?? noSales();
}
