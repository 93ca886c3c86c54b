// The emitter table, the selected emitter's scan period, and the list of events.

import { $, UNKNOWN, colourOf, duration, element, fixed, frequency, percent, quantity, write } from "./show.js";

const RANK = { confirmed: 0, tentative: 1, lost: 2, ignored: 3 };
const rows = new Map(); // by id; rows are kept, so that a click or the focus survives an update

const stateOf = (emitter) => (emitter.change === "ignored" ? "ignored" : emitter.state);
const scanOf = ({ period_s, label }) => (period_s == null ? (label ?? UNKNOWN) : fixed(period_s, "s", 2));
const priOf = ({ pri_s }) => quantity(pri_s, "s", 5);

/** The service lists emitters by age, and the sort keeps that order within each state. */
export const ranked = (emitters) => [...emitters].sort((a, b) => RANK[stateOf(a)] - RANK[stateOf(b)]);

export function showTable(emitters, selected, onSelect) {
  const body = $("#emitters tbody");
  const ids = new Set(emitters.map((emitter) => emitter.emitter));
  for (const [id, row] of rows) {
    if (!ids.has(id)) {
      row.remove();
      rows.delete(id);
    }
  }
  ranked(emitters).forEach((emitter, place) => {
    const id = emitter.emitter;
    if (!rows.has(id)) rows.set(id, newRow(id, onSelect));
    const row = rows.get(id);
    fillRow(row, emitter);
    row.setAttribute("aria-current", id === selected);
    if (body.children[place] !== row) body.insertBefore(row, body.children[place] ?? null);
  });
  const counts = Object.keys(RANK).map((state) => [emitters.filter((e) => stateOf(e) === state).length, state]);
  write($("#emitter-count"), counts.filter(([count]) => count).map((pair) => pair.join(" ")).join(" · "));
  $("#no-emitters").hidden = emitters.length > 0;
}

function newRow(id, onSelect) {
  const row = element("tr");
  row.tabIndex = 0;
  row.style.setProperty("--colour", colourOf(id));
  row.onclick = row.onfocus = () => onSelect(id);
  row.onkeydown = (event) => {
    const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[event.key];
    if (next) event.preventDefault();
    next?.focus();
  };
  return row;
}

function fillRow(row, emitter) {
  const present = emitter.unseen_s < 1 && RANK[stateOf(emitter)] < RANK.lost;
  const levels = emitter.pri_levels_s;
  const continuous = emitter.pulse_width_s != null && emitter.pulse_width_s === emitter.pri_s;
  const cells = [
    emitter.emitter,
    stateOf(emitter),
    (levels ? "stag. " : emitter.jittered ? "jit. " : "") + priOf(emitter),
    continuous ? "CW" : quantity(emitter.pulse_width_s, "s", 3),
    frequency(emitter),
    quantity(emitter.bandwidth_hz, "Hz", 3),
    fixed(emitter.snr_db, "dB"),
    scanOf(emitter),
    percent(emitter.label ? emitter.confidence : null),
    present ? "now" : emitter.state === "lost" ? (emitter.last_seen?.slice(11, 19) ?? UNKNOWN) : `${duration(emitter.unseen_s)} ago`,
  ];
  cells.forEach((text, column) => write(row.cells[column] ?? row.insertCell(), text));
  row.cells[2].title = levels?.map((level) => quantity(level, "s", 5)).join(" + ") ?? "";
  row.dataset.state = stateOf(emitter);
  row.classList.toggle("present", present);
}

export function showScan(asp, waitingText) {
  write($("#period strong"), asp ? scanOf(asp) : UNKNOWN);
  const error = asp?.period_error_s == null ? "" : `± ${asp.period_error_s.toFixed(2)} s · `;
  const meaning = { steady: "not turning", unknown: "too little evidence" }[asp?.label] ?? "";
  const turning = asp?.period_s == null ? meaning : `${error}${fixed(60 / asp.period_s, "rpm")}`;
  write($("#period span"), asp ? turning : waitingText);
  const cells = Object.entries(asp?.probabilities ?? {}).flatMap(([label, share]) => {
    const chosen = label === asp.label ? "chosen" : "";
    const bar = element("div");
    bar.style.setProperty("--share", `${100 * share}%`);
    return [element("span", label, chosen), bar, element("span", percent(share), chosen)];
  });
  $("#labels").replaceChildren(...cells);
}

let shownEvents = "";

export function showEvents(events) {
  const key = JSON.stringify(events.at(-1) ?? null);
  if (key === shownEvents) return;
  shownEvents = key;
  $("#events ol").replaceChildren(...events.map(eventItem).reverse());
}

function eventItem(message) {
  const item = element("li");
  item.append(element("time", (message.time ?? message.published).slice(11, 19)));
  if (message.topic === "status") {
    item.dataset.level = { ok: "ok", degraded: "warn", stalled: "bad" }[message.health];
    item.append(element("span", message.problems.join("; ") || "receiving normally"));
    return item;
  }
  const words = {
    appeared: `appeared, PRI ${priOf(message)}`,
    scan_period: `scan period ${fixed(message.previous_period_s, "s")} → ${scanOf(message)}`,
  };
  item.style.setProperty("--colour", colourOf(message.emitter));
  item.append(element("b", message.emitter), element("span", words[message.change] ?? message.change));
  return item;
}
