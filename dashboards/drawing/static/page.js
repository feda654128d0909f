// Draw a page's charts, keep them fitted to the window and the theme, and save charts and tables.
"use strict";

const Page = (() => {
  const EXPORT_WIDTH = 900;
  const TALLEST_PRINTED_CHART = 1050; // With its title and caption, it fits a page of A4 or US Letter.
  const RESIZE_PAUSE_MS = 150;
  const CONFIG = { displayModeBar: false, showTips: false };
  const TYPES = { csv: "text/csv", md: "text/markdown", tex: "application/x-tex", svg: "image/svg+xml" };
  const root = document.documentElement;
  const darkScreen = matchMedia("(prefers-color-scheme: dark)");

  const printing = () => root.classList.contains("printing");
  const theme = () => (printing() ? "light" : (root.dataset.theme ?? (darkScreen.matches ? "dark" : "light")));
  const source = (card) => card.querySelector("script").textContent;
  const chosen = (card) => JSON.parse(source(card))[card.querySelector("select")?.selectedIndex ?? 0];
  const drawnAs = new WeakMap();
  let loadPlotly = () => {};

  function redraw(card) {
    const width = card.querySelector(".scroll").clientWidth;
    const [view, plot] = chosen(card);
    const state = [width, theme(), view, source(card)].join();
    if (!width || drawnAs.get(card) === state) return;
    drawnAs.set(card, state);
    const { data, layout } = Charts.figure(plot, width, theme());
    const shown = theme();
    const drawing = Plotly.react(card.querySelector(".plot"), data, { ...layout, uirevision: view || "only" }, CONFIG);
    return drawing.then(() => (card.dataset.drawn = shown));
  }

  async function draw(card) {
    await loadPlotly();
    if (!printing()) await redraw(card);
  }

  // A table that is too wide sets its intervals under its figures, and wraps its names.
  function fitTables() {
    const boxes = [...document.querySelectorAll(".table .scroll")];
    boxes.forEach((box) => box.classList.remove("crowded"));
    boxes.filter((box) => box.scrollWidth > box.clientWidth).forEach((box) => box.classList.add("crowded"));
  }

  // One chart at a time, so that the page answers while they are drawn.
  async function drawAll() {
    if (printing()) return;
    fitTables();
    for (const card of document.querySelectorAll(".chart")) {
      await draw(card).catch(reportError);
      await new Promise((resume) => setTimeout(resume));
    }
  }

  function save(card, ending, text) {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([text], { type: `${TYPES[ending]};charset=utf-8` }));
    link.download = `${card.dataset.file}.${ending}`;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  }

  // For a paper, whatever the screen: light, and of one width. A lone panel is titled with its view's name.
  async function asSvg(plot, name) {
    const named = name && plot.panels.length === 1 && !plot.panels[0].title;
    const panels = named ? [{ ...plot.panels[0], title: name }] : plot.panels;
    const figure = Charts.figure({ ...plot, panels }, EXPORT_WIDTH, "light");
    const [width, height] = [figure.layout.width, figure.layout.height].map(Math.ceil);
    return { width, height, svg: await Plotly.toImage(figure, { format: "svg", imageDataOnly: true, width, height }) };
  }

  async function saveSvg(card) {
    const [view, plot] = chosen(card);
    save(card, "svg", (await asSvg(plot, card.querySelector("select") && view)).svg);
  }

  // `report --figures` prints and photographs each chart as the only thing on a page.
  async function showAlone(plot, name) {
    const figure = await asSvg(plot, name);
    const drawing = new DOMParser().parseFromString(figure.svg, "image/svg+xml").documentElement;
    document.getElementById("figure").replaceChildren(drawing);
    return figure;
  }

  // The browser waits for nothing before it prints, so all of this happens at once. The page takes the
  // paper's width, folded tables open, and what is too wide, or a chart too tall for a page, is made smaller.
  let unfolded = [];
  function beforePrint() {
    root.classList.add("printing");
    unfolded = [...document.querySelectorAll("details:not([open], .unfold)")];
    unfolded.forEach((details) => (details.open = true));
    fitTables();
    if (window.Plotly) document.querySelectorAll(".chart").forEach(redraw);
    for (const box of document.querySelectorAll(".scroll")) {
      const across = box.scrollWidth > box.clientWidth ? (0.98 * box.clientWidth) / box.scrollWidth : 1;
      const down = box.closest(".chart") ? TALLEST_PRINTED_CHART / box.scrollHeight : 1;
      box.firstElementChild.style.zoom = Math.min(across, down);
    }
  }

  function afterPrint() {
    root.classList.remove("printing");
    unfolded.forEach((details) => (details.open = false));
    document.querySelectorAll(".scroll > *").forEach((content) => (content.style.zoom = ""));
    drawAll();
  }

  function switchTheme() {
    root.dataset.theme = theme() === "dark" ? "light" : "dark";
    if (location.protocol === "http:") localStorage.setItem("theme", root.dataset.theme);
    drawAll();
  }

  document.addEventListener("click", ({ target }) => {
    const card = target.closest("figure");
    if (target.matches("[data-theme-switch]")) switchTheme();
    if (target.matches("[data-svg]")) saveSvg(card);
    if (target.matches("[data-export]")) {
      const ending = target.dataset.export;
      save(card, ending, new Map(JSON.parse(source(card))).get(ending));
    }
  });
  document.addEventListener("change", ({ target }) => target.closest(".chart") && draw(target.closest(".chart")));
  document.addEventListener("DOMContentLoaded", drawAll);
  document.addEventListener("toggle", () => printing() || fitTables(), { capture: true });
  darkScreen.addEventListener("change", drawAll);
  addEventListener("beforeprint", beforePrint);
  addEventListener("afterprint", afterPrint);
  let resizing;
  addEventListener("resize", () => {
    clearTimeout(resizing);
    resizing = setTimeout(drawAll, RESIZE_PAUSE_MS);
  });
  if (location.protocol === "http:" && localStorage.getItem("theme")) root.dataset.theme = localStorage.getItem("theme");

  return { drawAll, showAlone, useLoader: (loader) => (loadPlotly = loader) };
})();
