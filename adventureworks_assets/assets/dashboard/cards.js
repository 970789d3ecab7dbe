// Cards. Each function makes one, once, and returns what fills it. Names only ever become text nodes.
const byId = (id) => document.getElementById(id);
const display = { printing: false };

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else if (value != null) made.setAttribute(name, value);
  }
  made.append(...children.filter((child) => child != null));
  return made;
}

function card(parent, id, width, ...content) {
  const title = element("h3", { id: `${id}-title` }), note = element("p", { class: "note" });
  const tools = element("div", { class: "tools" });
  const head = element("div", { class: "head" }, element("div", {}, title, note), tools);
  parent.append(element("section", { id, class: `card ${width}` }, head, ...content));
  return { title, note, tools };
}

const changeMark = (measure, row) => {
  const change = changeOf(measure, row);
  return change === null ? null : element("span", { class: `change ${verdict(change, measure.better)}` }, changeText(change, measure.kind));
};

const NO_RETURNS = "No returns have been loaded";

// `absent` gives, by measure, why it has no figure under this filter.
function keyFigures(parent, names) {
  const list = element("div", { class: "kpis" }), note = element("p", { class: "note comparison" });
  parent.append(element("div", { class: "full" }, list, note));
  return (filter, row, absent = {}) => {
    if (!hasReturns) absent = { ...absent, returned: NO_RETURNS, returnRate: NO_RETURNS };
    note.textContent = row.note ?? comparisonText(filter);
    list.replaceChildren(...names.map((name) => {
      const measure = MEASURES[name], { title, kind, of } = measure;
      const before = of(row.before), like = filter.isLikeForLike || row.note;
      const stretch = !like && before !== null && element("span", { class: "stretch" }, `${spanName(filter.comparison)}: ${short(kind, of(row.compared))} `);
      const against = element("span", { class: "against" }, `from ${like ? kind.text(before) : short(kind, before)}`);
      const remark = absent[name] ? [absent[name]] : before === null ? ["No comparison"] : [stretch || null, changeMark(measure, row), " ", against];
      const figure = element("strong", {}, absent[name] ? NONE : kind.text(of(row.now)));
      return element("div", { class: "kpi", "data-measure": name }, element("h3", {}, title), figure, element("p", {}, ...remark));
    }));
  };
}

function comparisonText({ comparison, isLikeForLike }) {
  if (!comparison) return "There is no comparison: no month of this period is complete both then and a year before.";
  const before = yearBefore(comparison);
  const text = isLikeForLike
    ? `Changes are from the same time a year before, ${spanName(before)}.`
    : `Changes compare complete months only: ${spanName(comparison)} with ${spanName(before)}.`;
  return `${text} ${gapText([...timeline(before), ...timeline(comparison)])}`;
}

// The greatest rows as bars. With `choose`, each is a button that filters by its member, or lifts that filter.
function ranking(parent, id, width, title, measure, limit = 8) {
  const list = element("ol", { class: "bars" }), parts = card(parent, id, width, list);
  parts.title.textContent = title;
  return (filter, rows, { choose, chosen, aside } = {}) => {
    const value = (row) => measure.of(row.now);
    const ranked = rows.filter((row) => value(row) > 0).sort((one, other) => value(other) - value(one));
    const shown = ranked.filter((row, n) => n < limit || row.member === chosen);
    const extent = ranked.length > limit ? `The first ${limit} of ${COUNT.text(ranked.length)}.` : ranked.length ? "" : "None in this selection.";
    parts.note.textContent = extent + (!aside && shown.length && filter.comparison && !filter.isLikeForLike ? ` Changes are of ${spanName(filter.comparison)}.` : "");
    list.classList.toggle("has-choice", shown.some((row) => row.member === chosen));
    list.replaceChildren(...shown.map((row) => {
      const button = choose && { type: "button", id: `${id}-${row.member.id}`, "aria-pressed": row.member === chosen, onclick: () => choose(row.member) };
      return element("li", {}, element(
        choose ? "button" : "div",
        { class: "bar", ...button },
        element("span", { class: "name" }, row.member.name),
        element("span", { class: "value" }, short(measure.kind, value(row))),
        element("span", { class: "aside" }, aside ? aside(row) : changeMark(measure, row)),
        element("span", { class: "track" }, element("span", { style: `width: ${(100 * value(row)) / value(ranked[0])}%` })),
      ));
    }));
  };
}
