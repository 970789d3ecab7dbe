// Bars by month, drawn by Chart.js.
const COLORS = ["#1f5f99", "#2a9d8f", "#8465b5", "#d0644a", "#6fb1de", "#7c9a4a", "#c47fa8", "#98a4b1"];
const BEFORE = "#e8a317", CHART_HEIGHT = 260, PRINT_WIDTH = 690, TICK_WIDTH = 70;
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.color = "#566575";
const entryName = ({ month, gap }) => (gap ? `${spanName(gap)}: no data` : monthName(month) + (isPartial(month) ? " (partial)" : ""));

// As many labels as fit: first a partial last month and those beside a long gap, then others at a regular step.
function axisLabels(rows, width) {
  const apart = Math.ceil((rows.length * TICK_WIDTH) / width), step = [1, 2, 3, 4, 6, 12].find((each) => each >= apart) ?? 12;
  const labelled = [], isBreak = (n) => n in rows && rows[n].month === undefined;
  const wishes = [
    (row, n) => n === rows.length - 1 && isPartial(row.month),
    (row, n) => (!n && isBreak(1)) || isBreak(n - 1),
    (row) => row.month % step === 0,
    (row, n) => !n,
  ];
  for (const wish of wishes) {
    rows.forEach((row, n) => !isBreak(n) && wish(row, n) && labelled.every((other) => Math.abs(other - n) >= apart) && labelled.push(n));
  }
  return rows.map(({ month, gap }, n) => (labelled.includes(n) ? [monthName(month), ...(!gap && isPartial(month) ? ["partial"] : [])] : null));
}

function gapText(rows) {
  const gaps = [];
  for (const { gap } of rows.filter((row) => row.gap)) {
    if (gaps.at(-1)?.to === gap.from - 1) gaps.at(-1).to = gap.to;
    else gaps.push({ ...gap });
  }
  return gaps.length ? `No data for ${gaps.slice(0, 4).map(spanName).join(", ")}${gaps.length > 4 ? `, and ${gaps.length - 4} more` : ""}.` : "";
}

function hatched(color) {
  const pen = element("canvas", { width: 6, height: 6 }).getContext("2d");
  Object.assign(pen, { strokeStyle: color, lineWidth: 1.6 });
  pen.stroke(new Path2D("M-1 7 L7 -1 M-1 1 L1 -1 M5 7 L7 5"));
  return pen.createPattern(pen.canvas, "repeat");
}

// A grey band for each gap, with the months that a long one stands for.
function paintGaps({ ctx: pen, chartArea: { top, height, width }, scales: { x } }, rows) {
  const band = width / rows.length;
  for (const [n, row] of rows.entries()) {
    if (!row.gap) continue;
    pen.save();
    pen.translate(x.getPixelForValue(n), top + height / 2);
    pen.fillStyle = "#eef1f5";
    pen.fillRect(-band / 2, -height / 2, band, height);
    pen.rotate(-Math.PI / 2);
    Object.assign(pen, { fillStyle: Chart.defaults.color, font: `11px ${Chart.defaults.font.family}`, textAlign: "center", textBaseline: "middle" });
    if (row.month === undefined && band > 10) pen.fillText(entryName(row), 0, 0);
    pen.restore();
  }
}

function datasets(filter, { rows, series, before }) {
  const values = (of) => rows.map((row) => (row.gap ? null : of(row)));
  const bars = series.map(({ name, of, color: own }, n) => {
    const color = own ?? COLORS[n];
    const fills = rows.map(({ month }) => {
      const shade = filter.from <= month && month <= filter.to ? color : `${color}4d`;
      return isPartial(month) ? hatched(shade) : shade;
    });
    return { type: "bar", label: name, color, data: values(of), backgroundColor: fills, hoverBackgroundColor: fills, stack: "now", order: 1, maxBarThickness: 56, categoryPercentage: 0.82 };
  });
  const line = { type: "line", label: "Year before", color: BEFORE, data: values(before), stack: "before", borderColor: BEFORE, backgroundColor: BEFORE, borderWidth: 2, pointRadius: 2.5 };
  return line.data.some((value) => value !== null) ? [...bars, line] : bars;
}

// A series has a `name` and `of(row)`, and may have `choose()`, which a click on it calls in place of choosing the month.
function monthChart(parent, id, width) {
  const canvas = element("canvas", { role: "img", "aria-labelledby": `${id}-title` }), legend = element("p", { class: "legend" });
  const frame = element("div", { class: "chart" }, canvas), parts = card(parent, id, width, legend, frame);
  let chart, shown;
  canvas.onclick = (event) => {
    const hit = (mode, options) => chart.getElementsAtEventForMode(event, mode, options)[0];
    const choose = shown.series[hit("nearest", { intersect: true })?.datasetIndex]?.choose;
    const row = shown.rows[hit("index", { intersect: false })?.index];
    if (choose) choose();
    else if (row && !row.gap) chooseMonth(row.month);
  };
  const draw = (filter, content) => {
    const { title, kind, rows } = (shown = content), size = display.printing ? PRINT_WIDTH : frame.clientWidth;
    const data = { labels: rows.map(entryName), datasets: datasets(filter, content) }, labels = axisLabels(rows, size - 60);
    parts.title.textContent = title;
    parts.note.textContent = `${rows.some((row) => !row.gap && isPartial(row.month)) ? "A hatched bar is a partial month. " : ""}${gapText(rows)}`;
    legend.replaceChildren(...data.datasets.map(({ type, label, color }) => element("span", { class: `of-${type}`, style: `--color: ${color}` }, label)));
    const options = {
      responsive: false, animation: false, maintainAspectRatio: false, devicePixelRatio: Math.max(2, devicePixelRatio),
      interaction: { mode: "index", intersect: false },
      plugins: {
        legend: { display: false },
        tooltip: { filter: ({ raw }) => raw !== null, callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${kind.text(raw)}` } },
      },
      scales: {
        x: { stacked: true, grid: { display: false }, ticks: { autoSkip: false, maxRotation: 0, callback: (n) => labels[n] } },
        y: { stacked: true, beginAtZero: true, border: { display: false }, grid: { color: "#e9edf2", drawTicks: false }, ticks: { maxTicksLimit: 6, padding: 8, precision: kind.inPoints ? undefined : 0, callback: kind.axis } },
      },
    };
    chart?.destroy();
    Object.assign(canvas, { width: size, height: CHART_HEIGHT });
    chart = new Chart(canvas, { data, options, plugins: [{ id: "gaps", beforeDatasetsDraw: (drawn) => paintGaps(drawn, rows) }] });
  };
  return Object.assign(draw, { tools: parts.tools });
}
