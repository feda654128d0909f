// Draw a page's charts, keep them fitted to the window and the theme, and save charts and tables.
"use strict";

const Page = (() => {
  const EXPORT_WIDTH = 900;
  const RESIZE_PAUSE_MS = 150;
  const CONFIG = { displayModeBar: false, showTips: false };
  const TYPES = { csv: "text/csv", md: "text/markdown", tex: "application/x-tex", svg: "image/svg+xml" };
  const root = document.documentElement;
  const darkScreen = matchMedia("(prefers-color-scheme: dark)");

  const theme = () => root.dataset.theme ?? (darkScreen.matches ? "dark" : "light");
  const source = (card) => card.querySelector("script").textContent;
  const chosen = (card) => JSON.parse(source(card))[card.querySelector("select")?.selectedIndex ?? 0];
  const drawnAs = new WeakMap();
  let loadPlotly = () => {};

  async function draw(card) {
    const width = card.querySelector(".scroll").clientWidth;
    const [view, plot] = chosen(card);
    const state = [width, theme(), view, source(card)].join();
    if (!width || drawnAs.get(card) === state) return;
    drawnAs.set(card, state);
    await loadPlotly();
    const { data, layout } = Charts.figure(plot, width, theme());
    await Plotly.react(card.querySelector(".plot"), data, { ...layout, uirevision: view || "only" }, CONFIG);
    card.dataset.drawn = theme();
  }

  // A table that is too wide sets its intervals under its figures, and wraps its names.
  function fitTables() {
    const boxes = [...document.querySelectorAll(".table .scroll")];
    boxes.forEach((box) => box.classList.remove("crowded"));
    boxes.filter((box) => box.scrollWidth > box.clientWidth).forEach((box) => box.classList.add("crowded"));
  }

  // One chart at a time, so that the page answers while they are drawn.
  async function drawAll() {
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

  // For print, whatever the screen: light, and of one width.
  async function saveSvg(card) {
    const [view, plot] = chosen(card);
    const named = plot.panels.length === 1 && card.querySelector("select") && !plot.panels[0].title;
    const panels = named ? [{ ...plot.panels[0], title: view }] : plot.panels;
    const figure = Charts.figure({ ...plot, panels }, EXPORT_WIDTH, "light");
    const { width, height } = figure.layout;
    save(card, "svg", await Plotly.toImage(figure, { format: "svg", imageDataOnly: true, width, height }));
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
  document.addEventListener("toggle", fitTables, { capture: true });
  darkScreen.addEventListener("change", drawAll);
  let resizing;
  addEventListener("resize", () => {
    clearTimeout(resizing);
    resizing = setTimeout(drawAll, RESIZE_PAUSE_MS);
  });
  if (location.protocol === "http:" && localStorage.getItem("theme")) root.dataset.theme = localStorage.getItem("theme");

  return { drawAll, useLoader: (loader) => (loadPlotly = loader) };
})();
