// The figures under any filter. figures.py describes the tables.
const data = JSON.parse(document.getElementById("figures").textContent);

async function unpacked({ names, bytes }) {
  const text = atob(bytes), compressed = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) compressed[n] = text.charCodeAt(n);
  const stream = new Response(compressed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer()), count = planes.length / 8;
  const numbers = new Float64Array(count), target = new Uint8Array(numbers.buffer), length = count / names.length;
  for (let plane = 0; plane < 8; plane++) for (let n = 0; n < count; n++) target[8 * n + plane] = planes[plane * count + n];
  const table = { length, ...Object.fromEntries(names.map((name, n) => [name, numbers.subarray(n * length, (n + 1) * length)])) };
  // Looking up by a double is several times slower.
  for (const key of ["month", "item", "place"]) table[key] &&= new Int32Array(table[key]);
  return table;
}

const [cube, orders, repeats, buyers, cohorts] = await Promise.all(
  ["cube", "orders", "repeats", "buyers", "cohorts"].map((name) => unpacked(data.packed[name])),
);

// Returns are optional, and without them a rate of 0% would mislead.
const hasReturns = cube.returned.some(Boolean);

// Each member gets its `path` from the root. Those under it have the ids from its own to its `last`.
function tree(members) {
  let path = [];
  members.forEach((member, id) => {
    member.id = id;
    member.path = path = [...path.slice(0, member.depth), member];
    for (const above of path) above.last = id;
  });
  return members;
}
const items = tree(data.items), places = tree(data.places);
const holds = (member, id) => member.id <= id && id <= member.last;
const byName = (one, other) => one.name.localeCompare(other.name, "en", { numeric: true });
const under = (members, top, depth) => members.filter((each) => each.depth === depth && holds(top, each.id)).sort(byName);

const CATEGORY = 1, SUBCATEGORY = 2, PRODUCT = 3, COUNTRY = 1, REGION = 2;
const noSales = () => ({ revenue: 0, profit: 0, units: 0, returned: 0, orders: 0 });

// Sums within a filter {from, to, item, place}, by {month: true}, {item: depth} or {place: depth}; else under key 0.
function sales(filter, by = {}) {
  const sums = new Map(), members = by.item ? items : places, depth = by.item ?? by.place;
  const keys = depth && members.map((member) => member.path[depth]?.id);
  const sumOf = (table, n) => {
    const key = keys ? keys[(by.item ? table.item : table.place)[n]] : by.month ? table.month[n] : 0;
    return sums.get(key) ?? sums.set(key, noSales()).get(key);
  };
  // Orders are never added up across items: each level has its own counts.
  const itemDepth = by.item ?? filter.item.depth, placeDepth = by.place ?? filter.place.depth;
  for (const n of rowsWithin(cube, filter)) {
    const sum = sumOf(cube, n);
    sum.revenue += cube.revenue[n];
    sum.profit += cube.profit[n];
    sum.units += cube.units[n];
    sum.returned += cube.returned[n];
    if (itemDepth === PRODUCT) sum.orders += cube.orders[n];
  }
  for (const n of rowsWithin(orders, filter)) {
    if (items[orders.item[n]].depth === itemDepth) sumOf(orders, n).orders += orders.orders[n];
  }
  for (const n of rowsWithin(repeats, filter)) {
    const counted = items[repeats.item[n]].depth === itemDepth && places[repeats.place[n]].depth === placeDepth;
    if (counted && repeats.previous[n] >= (by.month ? repeats.month[n] : filter.from)) sumOf(repeats, n).orders -= repeats.orders[n];
  }
  return sums;
}

function rowsWithin({ length, month, item, place }, filter) {
  const { from, to, item: { id: firstItem, last: lastItem }, place: { id: firstPlace, last: lastPlace } } = filter;
  const rows = new Int32Array(length);
  let count = 0;
  for (let n = 0; n < length; n++) {
    if (month[n] >= from && month[n] <= to && item[n] >= firstItem && item[n] <= lastItem && place[n] >= firstPlace && place[n] <= lastPlace) rows[count++] = n;
  }
  return rows.subarray(0, count);
}
const total = (filter) => sales(filter).get(0) ?? noSales();

function customers({ from, to }) {
  const sum = { customers: 0, newcomers: 0, spent: 0 };
  for (let n = 0; n < buyers.length; n++) {
    if (buyers.month[n] < from || buyers.month[n] > to) continue;
    sum.spent += buyers.revenue[n];
    if (buyers.previous[n] < from) sum.customers += buyers.customers[n];
    if (!buyers.previous[n]) sum.newcomers += buyers.customers[n];
  }
  return sum;
}
