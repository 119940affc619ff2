// Themes, charts, searching and live progress. Every page can be read without any of it.
"use strict";

const root = document.documentElement;
const vegaAddress = document.currentScript.dataset.vega;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const colour = (name) => getComputedStyle(root).getPropertyValue(`--${name}`).trim();

function applyTheme() {
  root.dataset.theme = localStorage.getItem("theme") ?? (prefersDark.matches ? "dark" : "light");
  const button = document.getElementById("theme");
  if (button) button.textContent = root.dataset.theme === "dark" ? "Light theme" : "Dark theme";
}

function forgetToken() {
  const address = new URL(location);
  if (address.searchParams.has("token")) {
    address.searchParams.delete("token");
    history.replaceState(null, "", address);
  }
}

function chartStyle() {
  const words = { labelColor: colour("muted"), titleColor: colour("muted"), labelFontSize: 12 };
  const labelLimit = Math.min(320, innerWidth / 4);
  const labels = { ...words, titleFontSize: 12, titleFontWeight: 500, labelLimit };
  const tones = ["blue", "orange", "teal", "purple", "yellow", "pink", "brown", "grey"];
  return {
    background: null,
    font: getComputedStyle(document.body).fontFamily,
    view: { stroke: null },
    axis: { ...labels, gridColor: colour("line"), domain: false, ticks: false, labelPadding: 8 },
    legend: { ...labels, orient: "top", titleOrient: "left", columns: 4, symbolOpacity: 1 },
    range: { category: tones.map(colour) },
    text: { color: colour("muted"), fontSize: 12 },
  };
}

// A tone is named only as a mark's colour or in a scale's range, never among the data.
function withTones(key, value) {
  const resolve = (each) => (/^tone:\w+$/.test(each) ? colour(each.slice(5)) : each);
  if (key === "range" && Array.isArray(value)) return value.map(resolve);
  return key === "color" && typeof value === "string" ? resolve(value) : value;
}

async function drawCharts() {
  const figures = all("figure.chart");
  if (figures.length && !window.vegaEmbed) {
    await new Promise((onload) =>
      document.head.append(Object.assign(document.createElement("script"), { src: vegaAddress, onload })),
    );
  }
  for (const figure of figures) {
    figure.drawn?.finalize();
    const spec = JSON.parse(figure.querySelector("script").textContent, withTones);
    figure.drawn = await vegaEmbed(figure.querySelector(".plot"), spec, {
      mode: "vega-lite",
      renderer: "svg",
      ast: true, // expressions are interpreted, so the page need not allow eval
      actions: false,
      defaultStyle: false,
      config: chartStyle(),
      tooltip: { theme: "own" },
    });
  }
}

function showLocalTimes() {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  for (const time of all("time")) {
    const when = new Date(time.dateTime);
    const year = when.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    time.title ||= time.textContent; // in UTC
    time.textContent = when.toLocaleString(undefined, { ...style, year });
  }
}

function searchRows(box) {
  const words = box.value.toLowerCase().split(/\s+/);
  for (const row of all("tbody tr", box.closest("[data-rows]"))) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

// A part that is marked live is fetched again, after as many seconds as its mark says.
function stayLive() {
  const shown = document.querySelector("[data-live]");
  if (!shown?.dataset.live) return;
  setTimeout(async () => {
    const answer = document.hidden ? null : await fetch(location).catch(() => null);
    if (answer) {
      const page = new DOMParser().parseFromString(await answer.text(), "text/html");
      const fresh = page.querySelector("[data-live]");
      if (!fresh?.dataset.live) return location.reload();
      const focused = all("a", shown).indexOf(document.activeElement);
      shown.replaceWith(fresh);
      all("a", fresh)[focused]?.focus({ preventScroll: true });
      showLocalTimes();
    }
    stayLive();
  }, shown.dataset.live * 1000);
}

function changeTheme() {
  applyTheme();
  drawCharts();
}

document.addEventListener("click", ({ target }) => {
  if (target.id === "theme") {
    localStorage.setItem("theme", root.dataset.theme === "dark" ? "light" : "dark");
    changeTheme();
  } else if (target.matches("[data-copy]")) {
    // The clipboard is not offered over plain HTTP to another host, so the text is selected too.
    getSelection().selectAllChildren(target.previousElementSibling);
    navigator.clipboard?.writeText(target.previousElementSibling.textContent);
  } else if (target.matches("[data-back]")) {
    history.back();
  }
});
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-search]")) searchRows(target);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select")) {
    event.preventDefault();
    (document.querySelector("[name=where][type=search]") ?? all("[data-search]").at(-1))?.focus();
  }
});
document.addEventListener("DOMContentLoaded", () => {
  showLocalTimes();
  changeTheme();
  stayLive();
});
prefersDark.addEventListener("change", changeTheme);
applyTheme();
forgetToken();
