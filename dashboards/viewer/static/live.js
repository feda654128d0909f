// Keep the page up to date: ask for the same URL again, and replace only the parts that changed.
(() => {
  const PAUSE_MS = { live: 2000, ended: 10_000 };
  const PATIENCE_MS = 60_000;
  // The viewer shares a machine with the run, so a page that is slow to make is asked for less often.
  const REST_PER_WORK = 5;
  const NEAR_END = 60;
  const served = new WeakMap();
  const plotlyAddress = document.currentScript.dataset.plotly;

  // Plotly is large, so it loads after the page shows, and only where there is a chart.
  let plotly;
  Page.useLoader(() => {
    plotly ??= new Promise((onload, onerror) => {
      document.head.append(Object.assign(document.createElement("script"), { src: plotlyAddress, onload, onerror }));
    });
    return plotly;
  });

  const isBusy = (part) => part.matches("form") && part.contains(document.activeElement);

  function standIn(fresh, old) {
    const same = old.find((part) => served.get(part) === fresh.outerHTML);
    if (same) return same;
    if (fresh.matches("form")) return old.find(isBusy);
    const chart = fresh.matches(".chart") && old.find((part) => part.matches(".chart") && part.dataset.file === fresh.dataset.file);
    if (chart) {
      chart.querySelector("script").textContent = fresh.querySelector("script").textContent;
      served.set(chart, fresh.outerHTML);
    }
    return chart;
  }

  function update(main, fresh) {
    let old = [...main.children];
    const sideways = new Map(old.map((part) => [part.id, part.querySelector(".scroll")?.scrollLeft]));
    const parts = [...fresh.children].map((part) => {
      const kept = standIn(part, old);
      old = old.filter((other) => other !== kept);
      if (!kept) served.set(part, part.outerHTML);
      return kept || part;
    });
    old.forEach((part) => part.remove());
    parts.forEach((part, index) => {
      if (main.children[index] === part) return;
      main.insertBefore(part, main.children[index] ?? null);
      if (part.id && sideways.get(part.id)) part.querySelector(".scroll")?.scrollTo(sideways.get(part.id), 0);
    });
    main.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
  }

  async function refresh(main) {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    if (!fresh) throw new Error(`the viewer answered ${response.status}`);
    const end = () => document.documentElement.scrollHeight;
    const following = new URLSearchParams(location.search).get("page") === "last" && scrollY + innerHeight > end() - NEAR_END;
    update(main, fresh);
    if (following) scrollTo(0, end());
    Page.drawAll();
  }

  async function follow(main) {
    let worked = 0;
    for (;;) {
      const pause = Math.max(PAUSE_MS[main.hasAttribute("data-live") ? "live" : "ended"], REST_PER_WORK * worked);
      await new Promise((resume) => setTimeout(resume, Math.min(pause, PATIENCE_MS)));
      if (document.hidden) await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
      const began = performance.now();
      document.getElementById("lost").hidden = await refresh(main).then(() => true, () => false);
      worked = performance.now() - began;
    }
  }

  document.addEventListener("change", ({ target }) => target.matches(".filters select") && target.form.requestSubmit());
  document.addEventListener("formdata", ({ formData }) => {
    [...formData].filter(([, value]) => !value).forEach(([key]) => formData.delete(key));
  }, { capture: true });
  document.addEventListener("DOMContentLoaded", () => {
    const main = document.querySelector("main");
    for (const part of main.children) served.set(part, part.outerHTML);
    follow(main);
  });
})();
