// Lay out a Plot (see charts.py) for a width and a theme, as a Plotly figure.
"use strict";

const Charts = (() => {
  const FONT = "Helvetica, Arial, sans-serif";
  const SCRIPTED = " (scripted)";
  // Pixels.
  const SIZE = { font: 12, gap: 34, title: 24, mark: 18, markBeside: 26, ticks: 26, axisTitle: 22, numbers: 66, legendLine: 20, line: 15 };
  const MOST_LINES = 3;
  const BOLD_WIDTH = 1.15;
  const LEGEND_BESIDE = { width: 760, entries: 5 };
  const LABEL = { shrink: 0.92, reaches: [8, 22, 38, 60], sides: [[1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1], [0, -1], [0, 1]] };

  const PALETTES = {
    light: {
      paper: "#ffffff", veil: "rgba(255,255,255,0.75)", ink: "#1b2430", muted: "#6b7686", grid: "#eceff3", axis: "#c5ccd6",
      good: "#23926a", bad: "#d1523f", shade_good: "#7db4ee", shade_none: "#f4f5f7", shade_bad: "#f2a07e",
      series: ["#2a6fdb", "#e8772e", "#1f9e77", "#c9408f", "#7a56d1", "#c49a06", "#17a5c4", "#d33c3c",
        "#6d9a1c", "#8c5a3c", "#1c3f7c", "#f08fb0", "#0b6157", "#a9a0ee", "#5c6470"],
    },
    dark: {
      paper: "#181d24", veil: "rgba(24,29,36,0.75)", ink: "#e4e8ee", muted: "#98a3b3", grid: "#252c36", axis: "#46505e",
      good: "#3fb68a", bad: "#ee7663", shade_good: "#2563a8", shade_none: "#222831", shade_bad: "#a04b28",
      series: ["#62a0ff", "#ff9a56", "#3fc79a", "#ee6fb5", "#a487f5", "#e6c13d", "#45cbe8", "#ff6b6b",
        "#a1cc4d", "#c4906c", "#bcd4ff", "#ffc2d6", "#1f9486", "#6f63d6", "#aab2bf"],
    },
  };

  // Plotly reads HTML and %{...} in labels. Every label passes through here, and nowhere else.
  const TEXT_KEYS = new Set(["text", "name", "hovertext", "ticktext"]);
  const plain = (text) =>
    text
      .replace(/[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]/g, "\ufffd")
      .toWellFormed()
      .replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`)
      .replaceAll("\n", "<br>");

  function finish(value, palette, key = "") {
    if (Array.isArray(value)) return value.map((item) => finish(item, palette, key));
    if (value && typeof value === "object") {
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, finish(item, palette, name)]));
    }
    if (typeof value !== "string") return value;
    if (TEXT_KEYS.has(key)) return plain(value);
    return key.includes("color") ? colour(value, palette) : value;
  }

  function colour(name, palette) {
    const [, kind, number] = name.match(/^([a-z]+)(.*)$/);
    if (kind !== "shade") return number ? palette[kind][number] : palette[kind];
    const channels = (hex) => hex.match(/\w\w/g).map((digits) => parseInt(digits, 16));
    const [from, to] = [palette.shade_none, number < 0 ? palette.shade_bad : palette.shade_good].map(channels);
    return `rgb(${from.map((level, i) => Math.round(level + Math.abs(number) * (to[i] - level)))})`;
  }

  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${SIZE.font}px ${FONT}`;
  const widthOf = (text) => Math.max(...text.split("\n").map((line) => ruler.measureText(line).width));

  // Names often differ only at one end, so the middle gives way.
  function shorten(text, room) {
    const letters = [...text.replace(/\s+/g, " ")];
    let shown = letters.join("");
    for (let half = Math.min(letters.length >> 1, 60); widthOf(shown) > room && half > 1; half--) {
      shown = `${letters.slice(0, half).join("")}\u2026${letters.slice(-half).join("")}`;
    }
    return shown;
  }

  // However little room there is, a scripted agent keeps its label.
  function fit(text, room) {
    if (widthOf(text) <= room || !text.endsWith(SCRIPTED)) return shorten(text, room);
    return shorten(text.slice(0, -SCRIPTED.length), room - widthOf(SCRIPTED)) + SCRIPTED;
  }

  // Models' names are long and alike, so they take more lines before they lose any letters.
  function fold(text, room) {
    const lines = [""];
    for (const piece of text.replace(/\s+/g, " ").split(/(?<=[-_:/ ])/)) {
      const isFull = lines.at(-1) && widthOf((lines.at(-1) + piece).trimEnd()) > room;
      if (isFull && lines.length < MOST_LINES) lines.push(piece);
      else lines[lines.length - 1] += piece;
    }
    return lines.map((line) => fit(line.trimEnd(), room)).join("\n");
  }
  const extraLines = (texts) => Math.max(0, ...texts.map((text) => text.split("\n").length - 1));

  function legendOf(plot, width) {
    const names = [...new Set(plot.panels.flatMap((panel) => panel.traces.map((trace) => trace.name)))].filter(Boolean);
    const beside = width >= LEGEND_BESIDE.width && names.length >= LEGEND_BESIDE.entries && !plot.rows.length;
    const room = beside ? Math.min(320, width * 0.3) : Math.min(300, width - 70);
    const entries = names.map((name) => widthOf(fit(name, room)) + 48);
    const entry = Math.max(0, ...entries);
    if (beside) return { beside, room, right: entry + 16, top: 0, height: names.length * SIZE.legendLine };
    const oneLine = entries.reduce((sum, one) => sum + one, 0) < width - 20;
    const lines = oneLine ? Math.min(1, names.length) : Math.ceil(names.length / Math.max(1, Math.floor((width - 20) / entry)));
    return { beside, room, right: 0, top: lines && lines * SIZE.legendLine + 14, height: 0 };
  }

  function measure(plot, available) {
    const rows = plot.rows.map((row) => fold(row, Math.min(290, available * 0.36)));
    const left = rows.length ? Math.max(...rows.map(widthOf)) + 14 : SIZE.numbers;
    const legend = legendOf(plot, available);
    const has = (test) => plot.panels.some(test);
    const marked = (axis) => has((panel) => panel.marks.some((mark) => mark.axis === axis && mark.label));
    const right = plot.overhang + (marked("y") ? SIZE.markBeside : 0) + legend.right;
    const width = Math.max(available, left + plot.panel_width + right);
    const most = Math.max(1, Math.floor((width - left - right + SIZE.gap) / (plot.panel_width + SIZE.gap)));
    const lines = Math.ceil(plot.panels.length / most);
    const columns = Math.ceil(plot.panels.length / lines);
    const panelWidth = (width - left - right - SIZE.gap * (columns - 1)) / columns;
    const titles = plot.panels.map((panel) => fold(panel.title, panelWidth / BOLD_WIDTH));
    const title = titles.some(Boolean) ? SIZE.title + SIZE.line * extraLines(titles) : 0;
    const above = 8 + title + (marked("x") ? SIZE.mark : 0);
    const below = SIZE.ticks + (has((p) => p.x.title?.text) ? SIZE.axisTitle : 0) + (has((p) => p.x.ticktext?.some((t) => t.includes("\n"))) ? 14 : 0);
    const rowHeight = Math.max(plot.height, SIZE.line * (1 + extraLines(rows)) + 6);
    const inner = rows.length ? rows.length * rowHeight + 6 : Math.max(plot.height, legend.height / lines);
    const height = legend.top + lines * (above + inner + below);
    return { rows, titles, title, left, legend, width, height, columns, above, inner, below, panelWidth };
  }

  function markOf(mark, suffix) {
    const [x, y] = [`x${suffix}`, `y${suffix}`];
    const line = { color: "muted", width: 1, dash: mark.label ? "dash" : "solid" };
    const words = { text: mark.label, showarrow: false, font: { color: "muted", size: 11 }, yanchor: "bottom" };
    if (mark.axis === "y") {
      return [
        { type: "line", line, xref: `${x} domain`, yref: y, x0: 0, x1: 1, y0: mark.value, y1: mark.value },
        { ...words, xref: `${x} domain`, yref: y, x: 1, y: mark.value, xanchor: "left", yanchor: "middle" },
      ];
    }
    return [
      { type: "line", line, xref: x, yref: `${y} domain`, x0: mark.value, x1: mark.value, y0: 0, y1: 1 },
      { ...words, xref: x, yref: `${y} domain`, x: mark.value, y: 1, xanchor: "center" },
    ];
  }

  // Each name takes the nearest place around its point that covers least, and a line leads to a far one.
  function placeLabels(panel, size, suffix) {
    const onAxis = (axis, value) => (axis.type === "log" ? Math.log10(value) : value);
    const share = (axis, value) => (onAxis(axis, value) - axis.range[0]) / (axis.range[1] - axis.range[0]);
    const pixel = (x, y) => [share(panel.x, x) * size.panelWidth, (1 - share(panel.y, y)) * size.inner];
    const box = (x, y, width, height) => ({ left: x - width / 2, right: x + width / 2, top: y - height / 2, bottom: y + height / 2 });
    const overlap = (a, b) =>
      Math.max(0, Math.min(a.right, b.right) - Math.max(a.left, b.left)) * Math.max(0, Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top));
    const frame = { left: 2, right: size.panelWidth + 8, top: -6, bottom: size.inner };
    const spots = panel.labels.map((label) => pixel(label.x, label.y));
    const taken = spots.map(([x, y]) => box(x, y, 14, 14));
    const gapTo = (area, [x, y]) => Math.hypot(Math.max(area.left - x, 0, x - area.right), Math.max(area.top - y, 0, y - area.bottom));
    return panel.labels.map((label, index) => {
      const text = fit(label.text, Math.min(220, size.panelWidth * 0.55));
      const [x, y] = spots[index];
      const [width, height] = [widthOf(text) * LABEL.shrink + 4, SIZE.line];
      const places = LABEL.reaches.flatMap((reach) =>
        LABEL.sides.map(([across, down], preference) => {
          const near = across && down ? reach * 0.6 : reach;
          const [dx, dy] = [across * (near + width / 2), down * (near + height / 2)];
          const area = box(x + dx, y + dy, width, height);
          const covered = taken.reduce((sum, other) => sum + overlap(area, other), width * height - overlap(area, frame));
          // A name with no line must not be nearer to another point than to its own.
          const misleads = reach === LABEL.reaches[0] && spots.some((spot, other) => other !== index && gapTo(area, spot) < reach + 3);
          return { dx, dy, area, reach, cost: covered + reach + preference + (misleads ? 40 : 0) };
        }),
      );
      const best = places.reduce((one, other) => (other.cost < one.cost ? other : one));
      taken.push(best.area);
      const at = { xref: `x${suffix}`, yref: `y${suffix}`, x: onAxis(panel.x, label.x), y: onAxis(panel.y, label.y) };
      const line = { ax: best.dx, ay: best.dy, arrowhead: 0, arrowwidth: 0.7, arrowcolor: "muted", standoff: 6 };
      const lead = best.reach > LABEL.reaches[0] ? line : { showarrow: false, xshift: best.dx, yshift: -best.dy };
      return { ...at, ...lead, text, xanchor: "center", yanchor: "middle", borderpad: 0, bgcolor: "veil", font: { size: SIZE.font * LABEL.shrink } };
    });
  }

  function addPanel(layout, panel, index, size) {
    const suffix = index ? index + 1 : "";
    const column = index % size.columns;
    const left = size.left + column * (size.panelWidth + SIZE.gap);
    const top = size.legend.top + Math.floor(index / size.columns) * (size.above + size.inner + size.below) + size.above;
    const across = [left / size.width, (left + size.panelWidth) / size.width];
    const down = [1 - (top + size.inner) / size.height, 1 - top / size.height];
    const common = { gridcolor: "grid", linecolor: "axis", tickcolor: "axis", zeroline: false, fixedrange: true, automargin: false };
    const titled = (axis) => ({ ...axis, title: { text: axis.title?.text ?? "", standoff: 6, font: { size: SIZE.font, color: "muted" } } });
    const rows = size.rows.length && {
      tickvals: size.rows.map((_, row) => row), ticktext: size.rows, range: [size.rows.length - 0.45, -0.55], ticklabelstandoff: 6,
    };
    const nticks = Math.max(size.panelWidth < 170 ? 3 : 4, Math.min(10, Math.round(size.panelWidth / (panel.x.type === "date" ? 90 : 55))));
    layout[`xaxis${suffix}`] = { ...common, showline: true, ticks: "outside", ticklen: 3, tickangle: 0, nticks, ...titled(panel.x), domain: across, anchor: `y${suffix}` };
    layout[`yaxis${suffix}`] = {
      ...common, ticks: "", ticklabelstandoff: 4, ...rows, ...titled(column ? { ...panel.y, title: null } : panel.y),
      showticklabels: !column, domain: down, anchor: `x${suffix}`,
    };
    if (panel.title) {
      const at = { xref: "paper", yref: "paper", x: across[0], y: 1 - (top - size.above + size.title + 4) / size.height };
      const font = { weight: 600 };
      layout.annotations.push({ ...at, font, text: size.titles[index], align: "left", showarrow: false, xanchor: "left", yanchor: "bottom" });
    }
    for (const mark of panel.marks) {
      const [shape, words] = markOf(mark, suffix);
      layout.shapes.push(shape);
      if (mark.label) layout.annotations.push(words);
    }
    layout.annotations.push(...placeLabels(panel, size, suffix));
    return { xaxis: `x${suffix}`, yaxis: `y${suffix}` };
  }

  function figure(plot, available, theme) {
    const size = measure(plot, available);
    const legend = size.legend.beside
      ? { x: 1 - size.legend.right / size.width, y: 1 - size.above / size.height }
      : { orientation: "h", x: 0, y: 1 };
    const layout = {
      width: size.width, height: size.height, margin: { l: 0, r: 0, t: 0, b: 0, autoexpand: false },
      paper_bgcolor: "paper", plot_bgcolor: "paper", font: { family: FONT, size: SIZE.font, color: "ink" },
      hovermode: "closest", hoverlabel: { bgcolor: "paper", bordercolor: "axis", font: { color: "ink", family: FONT }, align: "left" },
      dragmode: false, barmode: plot.stacked ? "relative" : "overlay", shapes: [], annotations: [], showlegend: true,
      legend: { ...legend, xanchor: "left", yanchor: "top", traceorder: "normal", tracegroupgap: 0, maxheight: size.height },
    };
    const listed = new Set([""]);
    const data = plot.panels.flatMap((panel, index) => {
      const axes = addPanel(layout, panel, index, size);
      return panel.traces.map(({ name = "", ...trace }) => {
        const showlegend = !listed.has(name);
        listed.add(name);
        return { hoverinfo: "text", ...trace, ...axes, name: fit(name, size.legend.room), legendgroup: name, showlegend };
      });
    });
    return finish({ data, layout }, PALETTES[theme]);
  }

  return { figure };
})();
