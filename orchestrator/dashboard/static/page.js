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
  const labelLimit = Math.min(320, innerWidth / 2.6);
  const labels = { ...words, titleFontSize: 12, titleFontWeight: 500, labelLimit };
  const tones = ["blue", "orange", "teal", "purple", "yellow", "pink", "brown", "grey"];
  return {
    background: null,
    font: getComputedStyle(document.body).fontFamily,
    view: { stroke: null },
    axis: { ...labels, gridColor: colour("line"), domain: false, ticks: false, labelPadding: 8 },
    legend: { ...labels, orient: "top", titleOrient: "left", columns: innerWidth < 700 ? 2 : 4, symbolOpacity: 1 },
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
  for (const row of all("tbody tr, .events li", box.closest("[data-rows]"))) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

// Parts that are marked live are fetched again, after as many seconds as their mark says.
function stayLive(shownAt = Date.now()) {
  const parts = all("[data-live]").filter((part) => part.dataset.live);
  if (!parts.length) return;
  setTimeout(async () => {
    if (document.hidden) return stayLive(shownAt);
    const warning = document.getElementById("stale");
    try {
      const page = await fetchAgain();
      const fresh = parts.map((part) => page.getElementById(part.id));
      const hasEnded = !fresh.every((part) => part?.dataset.live);
      if (hasEnded ? isEdited(document) : parts.some(isInUse)) throw new Error("It waits for you to finish typing or selecting.");
      if (hasEnded) return location.reload();
      parts.forEach((part, index) => replaceInPlace(part, fresh[index]));
      showLocalTimes();
      warning.hidden = true;
      stayLive();
    } catch (error) {
      warning.textContent = `This page is ${age(shownAt)} old, since it could not be refreshed. ${error.message}`;
      warning.hidden = false;
      stayLive(shownAt);
    }
  }, parts[0].dataset.live * 1000);
}

async function fetchAgain() {
  const answer = await fetch(location, { signal: AbortSignal.timeout(10_000) }).catch(() => {
    throw new Error("The dashboard does not answer.");
  });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  if (answer.ok) return page;
  throw new Error(page.getElementById("problem")?.textContent ?? `The answer was ${answer.status}.`);
}

function isEdited(part) {
  const boxes = all("input, textarea", part);
  return boxes.some((box) => box.checked !== box.defaultChecked || (box.type !== "checkbox" && box.value !== box.defaultValue));
}

function isInUse(part) {
  const selection = getSelection();
  return isEdited(part) || (!selection.isCollapsed && part.contains(selection.anchorNode));
}

function replaceInPlace(part, fresh) {
  const stops = "a, button, input, [tabindex]";
  const focused = all(stops, part).indexOf(document.activeElement);
  const offsets = all(".scroll", part).map((box) => box.scrollLeft);
  part.replaceWith(fresh);
  all(".scroll", fresh).forEach((box, index) => (box.scrollLeft = offsets[index] ?? 0));
  all(stops, fresh)[focused]?.focus({ preventScroll: true });
}

function age(time) {
  const seconds = (Date.now() - time) / 1000;
  if (seconds < 120) return `${Math.round(seconds)} seconds`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} minutes` : `${Math.round(seconds / 3600)} hours`;
}

function restoreDraft() {
  const draft = document.querySelector("textarea");
  if (!draft) return;
  draft.value ||= sessionStorage.getItem(location.pathname) ?? "";
  sessionStorage.removeItem(location.pathname);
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
    navigator.clipboard?.writeText(target.previousElementSibling.textContent).then(() => {
      target.textContent = "Copied";
      setTimeout(() => (target.textContent = "Copy"), 1500);
    }, () => {});
  } else if (target.matches("[data-back]")) {
    history.back();
  }
});
document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-search]")) searchRows(target);
  if (target.matches("[data-all]")) all("[name=event][form=bulk]").forEach((box) => (box.checked = target.checked));
});
// A comment in the making outlives the page's other forms.
document.addEventListener("submit", ({ target }) => {
  const draft = document.querySelector("textarea");
  if (draft?.value && draft.form !== target) sessionStorage.setItem(location.pathname, draft.value);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    (document.querySelector("[name=where][type=search]") ?? all("[data-search]").at(-1))?.focus();
  }
});
document.addEventListener("DOMContentLoaded", () => {
  restoreDraft();
  showLocalTimes();
  changeTheme();
  stayLive();
});
prefersDark.addEventListener("change", changeTheme);
applyTheme();
forgetToken();
