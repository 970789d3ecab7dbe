// The address holds the view and the filters. Controls change the address, and the page follows it.
let current;

function readAddress() {
  const asked = new URLSearchParams(location.hash.slice(1)), missing = [];
  const pick = (name, find) => {
    const found = asked.get(name) ? find(asked.get(name)) : undefined;
    if (asked.get(name) && !found) missing.push(`${name} “${asked.get(name)}”`);
    return found;
  };
  const named = (members, top, depth) => (name) => under(members, top, depth).find((member) => member.name === name);
  const category = pick("category", named(items, items[0], CATEGORY)) ?? items[0];
  const period = pick("period", (id) => periods.get(id)) ?? periods.get(""), comparison = comparable(period);
  return {
    view: pick("view", (id) => VIEWS.has(id) && id) || "",
    measure: pick("measure", (name) => CHARTED.includes(name) && name) || "revenue",
    item: pick("subcategory", named(items, category, SUBCATEGORY)) ?? category,
    place: pick("country", named(places, places[0], COUNTRY)) ?? places[0],
    period, from: period.from, to: period.to, comparison, missing,
    isLikeForLike: comparison?.from === period.from && comparison?.to === period.to,
  };
}

const itemNames = ({ path }) => ({ category: path[CATEGORY]?.name, subcategory: path[SUBCATEGORY]?.name });
const placeNames = ({ path }) => ({ country: path[COUNTRY]?.name });

function address(changes) {
  const { view, period, item, place, measure } = current;
  const values = { view, period: period.id, ...itemNames(item), ...placeNames(place), measure: measure === "revenue" ? "" : measure, ...changes };
  return `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
}

function go(changes) {
  location.hash = address(changes);
  follow();
}

// To choose what is chosen goes one level up.
const chooseItem = (item) => go(itemNames(current.item.path.includes(item) ? item.path.at(-2) : item));
const choosePlace = (place) => go(placeNames(place === current.place ? places[0] : place));
const chooseMonth = (month) => go({ period: current.period.id === monthId(month) ? yearOf(month) : monthId(month) });

function fillControls({ period, item, place, view }) {
  const offer = (id, all, members, chosen, label = (member) => member.name) => {
    byId(id).replaceChildren(new Option(all, ""), ...members.map((member) => new Option(label(member), member.id)));
    byId(id).value = chosen?.id ?? "";
  };
  const subcategories = under(items, item.path[CATEGORY] ?? items[0], SUBCATEGORY);
  const isShared = (member) => subcategories.some((other) => other !== member && other.name === member.name);
  byId("period").value = period.id;
  offer("category", "All categories", under(items, items[0], CATEGORY), item.path[CATEGORY]);
  offer("subcategory", "All subcategories", subcategories, item.path[SUBCATEGORY], (member) => member.name + (isShared(member) ? ` (${member.path[CATEGORY].name})` : ""));
  offer("country", "All countries", under(places, places[0], COUNTRY), place.path[COUNTRY]);
  byId("clear").disabled = !period.id && !isNarrowed(current);
  for (const [id, { link }] of VIEWS) {
    link.href = address({ view: id });
    link.ariaCurrent = id === view ? "page" : null;
  }
}

function remarks(filter, view) {
  const said = [];
  if (filter.missing.length) said.push(`This report has no ${filter.missing.join(" and no ")}, so that part of the link is ignored.`);
  if (view.byPeriodOnly && isNarrowed(filter)) said.push("Category, subcategory and country do not apply to this view. It shows all customers.");
  if (endsEarly && filter.from <= lastMonth && lastMonth <= filter.to) {
    const [now, before] = data.sameDays, change = changeOf(M.revenue, { compared: now, before });
    const sameDays = ` All sales of ${sameDaysName(0)} came to ${MONEY.text(now.revenue)}, against ${MONEY.text(before.revenue)} on the same days a year before`;
    said.push(`${monthName(lastMonth)} is a partial month: the last sale is of ${dayName(lastDay)}.${hasSameDays() ? `${sameDays}${change === null ? "" : ` (${changeText(change)})`}.` : ""}`);
  }
  return said;
}

function draw() {
  const filter = (current = readAddress()), view = VIEWS.get(filter.view), focused = document.activeElement.id;
  fillControls(filter);
  const products = filter.item.path.slice(1).map((item) => item.name).join(" › ") || "All products";
  const narrowed = view.byPeriodOnly ? [] : [products, filter.place.depth ? filter.place.name : "All countries"];
  byId("title").textContent = view.title;
  byId("selection").textContent = [spanName(filter), ...narrowed].join(" · ");
  byId("remarks").replaceChildren(...remarks(filter, view).map((text) => element("p", { class: "remark" }, text)));
  view.cards ??= element("div", { class: "cards" });
  if (!view.cards.isConnected) byId("view").replaceChildren(view.cards);
  (view.fill ??= view.make(view.cards))(filter);
  if (focused) byId(focused)?.focus({ preventScroll: true });
  document.body.dataset.shows = location.hash;
}

function follow() {
  if (document.body.dataset.shows !== location.hash) draw();
}

// On paper, tables show every row and charts take the width of the page.
function setPrinting(printing) {
  display.printing = printing;
  draw();
}

function start() {
  byId("as-of").textContent = `Sales up to ${dayName(lastDay)}.`;
  for (const view of VIEWS.values()) document.querySelector("nav").append((view.link = element("a", {}, view.title)));
  const options = (group) => [...periods.values()].filter((period) => period.group === group).reverse().map(({ id, name }) => new Option(name, id));
  byId("period").append(...options(undefined), ...["Years", "Quarters", "Months"].map((label) => element("optgroup", { label }, ...options(label))));
  byId("period").onchange = ({ target }) => go({ period: target.value });
  byId("category").onchange = ({ target }) => go(itemNames(items[target.value || 0]));
  byId("subcategory").onchange = ({ target }) => go(target.value ? itemNames(items[target.value]) : { subcategory: "" });
  byId("country").onchange = ({ target }) => go(placeNames(places[target.value || 0]));
  byId("clear").onclick = () => {
    go({ period: "", ...itemNames(items[0]), ...placeNames(places[0]) });
    byId("period").focus();
  };
  let width = innerWidth;
  addEventListener("resize", () => width !== innerWidth && ((width = innerWidth), draw()));
  addEventListener("hashchange", follow);
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  draw();
}

if (lastDay) start();
else {
  byId("heading").remove();
  const why = "The data that was loaded holds no order line. The report appears here once it does.";
  byId("view").append(element("section", { class: "card nothing" }, element("h2", {}, "There are no sales yet"), element("p", {}, why)));
  document.body.dataset.shows = "";
}
