// The console: holds what the service has sent, and hands it to the panels.

import { ranked, showEvents, showScan, showTable } from "./emitters.js";
import { showHealth, showReadouts } from "./header.js";
import { fetchEmitter, follow } from "./link.js";
import { showDetail, showScores } from "./plots.js";
import { colourOf, write } from "./show.js";
import { decodeSpectrum, showBand } from "./waterfall.js";

let state = null;
let rows = [];
let loss = null;
let heardAt = Date.now();
let chosen = null; // by the operator
let detail = { id: null, data: null };

/** The operator's choice while it lasts; until then a turning radar, which has most to show. */
function selected() {
  const emitters = ranked(state?.emitters ?? []);
  const turning = (emitter) => emitter.state === "confirmed" && emitter.period_s != null;
  return emitters.find((emitter) => emitter.emitter === chosen) ?? emitters.find(turning) ?? emitters[0];
}

function choose(id) {
  chosen = id;
  showEmitters();
}

function showEmitters() {
  const id = selected()?.emitter ?? null;
  showTable(state?.emitters ?? [], id, choose);
  if (id !== detail.id) {
    detail = { id, data: null };
    refreshDetail();
  }
  showSelected();
}

function showSelected() {
  const { id, data } = detail;
  if (id) document.body.style.setProperty("--colour", colourOf(id));
  for (const label of document.querySelectorAll(".selected")) write(label, id ?? "");
  showDetail(selected(), data);
  showScan(data?.asp, id ? "collecting" : "");
}

async function refreshDetail() {
  const asked = detail;
  if (!asked.id || loss || document.hidden) return;
  asked.data = (await fetchEmitter(asked.id).catch(() => null)) ?? asked.data;
  showSelected();
}

function takeRows(fresh, spanS) {
  const last = fresh.at(-1) ?? rows.at(-1);
  const current = (row) =>
    row.rate_hz === last.rate_hz && row.centre_hz === last.centre_hz && row.end_s > last.end_s - spanS;
  rows = [...rows, ...fresh.map((row) => ({ ...row, spectrum: decodeSpectrum(row.spectrum) }))].filter(current);
}

function onUpdate(update, isFirst) {
  if (isFirst) {
    rows = [];
    // Ids start again with each run.
    if (update.state.run !== state?.run) [chosen, detail] = [null, { id: null, data: null }];
  }
  state = update.state ?? state;
  [loss, heardAt] = [null, Date.now()];
  if (isFirst || update.rows.length) {
    takeRows(update.rows, state.span_s);
    showScores(rows, state.span_s);
    showBand(rows, state.emitters, state.span_s);
  }
  if (update.state) {
    showReadouts(state);
    showEmitters();
    showEvents(state.events);
  }
  showHealth(state, update.age_s, null);
}

function onLoss(reason) {
  loss = { since: heardAt, reason };
  showHealth(state, 0, loss);
}

showScores([], 60);
showBand([], [], 60);
showEmitters();
setInterval(refreshDetail, 1000);
setInterval(() => loss && showHealth(state, 0, loss), 1000);
follow(onUpdate, onLoss);
