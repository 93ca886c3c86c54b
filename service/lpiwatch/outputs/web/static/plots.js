// The score over time, and the selected emitter's PACF and power history.

import { agoAxis, axis, chart, cover, dot, inside, levelAxis, steadyRange } from "./chart.js";
import { colourOf, fixed, prefixFor, quantity, theme } from "./show.js";

const shown = { rows: [], nowS: 0, spanS: 60, colour: "#ffffff", priS: null };
const lastMinute = { time: false, range: () => [-shown.spanS, 0] };
const noPoints = { points: { show: false } };
const emitterTrace = { stroke: () => shown.colour, width: 1.25, ...noPoints };

const score = chart("#score .plot", {
  describe: (ago, value) => `${fixed(value, "")} at ${fixed(ago, "s")}`,
  scales: { x: lastMinute, y: { range: scoreRange } },
  axes: [agoAxis(), levelAxis("")],
  series: [
    {},
    { stroke: theme("--trace") + "90", width: 1, ...noPoints },
    { stroke: theme("--text"), width: 1, dash: [5, 4], ...noPoints },
  ],
  hooks: { draw: [drawDetections] },
});

const power = chart("#power .plot", {
  describe: (ago, db) => `${fixed(db, "dB")} at ${fixed(ago, "s")}`,
  scales: { x: lastMinute, y: { range: steadyRange(5) } },
  axes: [agoAxis(), levelAxis(" dB")],
  series: [{}, { ...emitterTrace, fill: () => shown.colour + "1c", fillTo: (plot) => plot.scales.y.min }],
});

const pacf = chart("#pacf .plot", {
  describe: (lag, db) => `${fixed(db, "dB")} at ${quantity(lag, "s")}`,
  scales: { x: { time: false }, y: { range: steadyRange(5) } },
  axes: [axis(lagLabels, { size: 26, space: 70 }), levelAxis(" dB")],
  series: [{}, emitterTrace],
  hooks: { drawAxes: [drawPriMultiples] },
});

function scoreRange(plot, low, high) {
  const marked = shown.rows.flatMap((row) => row.marks.map(([, value]) => value));
  return steadyRange(5)(plot, low, Math.max(high ?? 0, ...marked));
}

function lagLabels(splits) {
  const [prefix, scale] = prefixFor(splits.at(-1));
  return splits.map((lag) => (lag ? `${+(lag / scale).toFixed(3)} ${prefix}s` : "0"));
}

function drawDetections(plot) {
  const last = shown.rows.at(-1);
  if (!last) return;
  inside(plot, (ctx) => {
    for (const row of shown.rows) {
      for (const [id, value] of row.marks) dot(plot, row.end_s - shown.nowS, value, colourOf(id), 1.5);
    }
    const words = `threshold ${fixed(last.threshold, "")}`;
    const [x, y, pad] = [plot.bbox.left, plot.valToPos(last.threshold, "y", true), 4 * devicePixelRatio];
    Object.assign(ctx, { font: plot.axes[0].font[0], textAlign: "left", textBaseline: "middle" });
    ctx.fillStyle = theme("--panel");
    ctx.fillRect(x, y - 2 * pad, ctx.measureText(words).width + 2 * pad, 4 * pad);
    ctx.fillStyle = theme("--text");
    ctx.fillText(words, x + pad, y);
  });
}

function drawPriMultiples(plot) {
  const count = shown.priS ? Math.floor(plot.scales.x.max / shown.priS) : 0;
  if (count > 40) return; // closer than that, they would only be a wash
  inside(plot, (ctx) => {
    ctx.fillStyle = shown.colour + "22";
    for (let multiple = 1; multiple <= count; multiple++) {
      const x = plot.valToPos(multiple * shown.priS, "x", true);
      ctx.fillRect(x - 3 * devicePixelRatio, plot.bbox.top, 6 * devicePixelRatio, plot.bbox.height);
    }
  });
}

export function showScores(rows, spanS) {
  Object.assign(shown, { rows, spanS, nowS: rows.at(-1)?.end_s ?? 0 });
  const [times, scores, thresholds] = [[], [], []];
  rows.forEach((row, index) => {
    const afterGap = index > 0 && row.start_s - rows[index - 1].end_s > 1e-3;
    for (const [at, value] of [...(afterGap ? [[row.start_s, null]] : []), [row.end_s, row.score]]) {
      times.push(at - shown.nowS);
      scores.push(value);
      thresholds.push(row.threshold);
    }
  });
  score.setData([times, scores, thresholds]);
  cover(score, rows.length ? null : "No samples yet");
}

export function showDetail(emitter, detail) {
  if (emitter) Object.assign(shown, { colour: colourOf(emitter.emitter), priS: emitter.pri_s });
  const history = detail?.power;
  const levels = history?.power_db ?? [];
  power.setData([levels.map((_, i) => history.start_s + (i + 0.5) * history.step_s - shown.nowS), levels]);
  const peaks = detail?.pacf?.db ?? [];
  pacf.setData([peaks.map((_, i) => ((i + 0.5) * detail.pacf.span_s) / peaks.length), peaks]);
  const nobody = emitter ? null : "No emitter";
  cover(power, nobody ?? (history ? null : "Collecting"));
  cover(pacf, nobody ?? (peaks.length ? null : "Waiting for its next detection"));
}
