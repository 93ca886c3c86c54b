// The spectrum and the waterfall. Radars below the noise do not show in either, so each
// detection is marked.

import { agoAxis, axis, chart, cover, dot, inside, levelAxis } from "./chart.js";
import { $, colourOf, prefixFor, theme, write } from "./show.js";

const LINES = 600;
const RAMP = [[9, 15, 28], [20, 45, 82], [28, 96, 132], [72, 160, 168], [190, 226, 208], [255, 255, 255]];
const LOST = [96, 28, 32, 255];

const palette = Array.from({ length: 256 }, (_, level) => {
  const place = (level / 256) ** 0.75 * (RAMP.length - 1); // more colours near the noise
  const [low, high] = RAMP.slice(Math.floor(place));
  return pixel([...low.map((channel, i) => channel + (high[i] - channel) * (place % 1)), 255]);
});
const picture = document.createElement("canvas");
const shown = { rows: [], emitters: [], spanS: 60, band: [-1, 1], centreHz: 0, levels: [-1, 1] };
const acrossBand = { time: false, range: () => shown.band };

const spectrum = chart("#spectrum", {
  scales: { x: acrossBand, y: { range: () => shown.levels } },
  axes: [axis((splits) => splits.map(() => ""), { size: 6, space: 90 }), levelAxis(" dB")],
  series: [
    {},
    { label: "peak hold", stroke: theme("--trace") + "50", width: 1, points: { show: false } },
    { label: "latest", stroke: theme("--trace"), width: 1, points: { show: false } },
  ],
  hooks: { drawAxes: [drawBands] },
});

const waterfall = chart("#waterfall", {
  scales: { x: acrossBand, y: { range: () => [-shown.spanS, 0] } },
  axes: [axis(frequencyLabels, { size: 26, space: 90 }), agoAxis({ size: 60, space: 40 })],
  series: [{}, { show: false }],
  hooks: { draw: [drawWaterfall] },
});

paint($("#colour-scale canvas"), Uint32Array.from(palette), 256);

function pixel(rgba) {
  return new Uint32Array(Uint8ClampedArray.from(rgba).buffer)[0];
}

function paint(canvas, pixels, width) {
  const image = new ImageData(new Uint8ClampedArray(pixels.buffer), width);
  Object.assign(canvas, { width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** The service sends hundredths of a dB, as little-endian int16 in base64. */
export function decodeSpectrum(text) {
  const view = new DataView(Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer);
  return Float32Array.from({ length: view.byteLength / 2 }, (_, bin) => view.getInt16(2 * bin, true) / 100);
}

function frequencyLabels(splits) {
  const [prefix, scale] = prefixFor(Math.min(Math.max(...splits.map(Math.abs)), 1e6));
  return splits.map((hz) => `${!shown.centreHz && hz > 0 ? "+" : ""}${+(hz / scale).toFixed(4)} ${prefix}Hz`);
}

function drawBands(plot) {
  inside(plot, (ctx) => {
    Object.assign(ctx, { font: `bold ${plot.axes[0].font[0]}`, textAlign: "center", textBaseline: "top" });
    const labelled = [];
    for (const { emitter, offset_hz, bandwidth_hz } of shown.emitters) {
      const x = (hz) => plot.valToPos(shown.centreHz + offset_hz + hz, "x", true);
      const width = Math.max(x(bandwidth_hz ?? 0) - x(0), 2);
      ctx.fillStyle = colourOf(emitter) + "1c";
      ctx.fillRect(x(0) - width / 2, plot.bbox.top, width, plot.bbox.height);
      ctx.fillStyle = colourOf(emitter);
      ctx.fillRect(x(0) - width / 2, plot.bbox.top, width, devicePixelRatio);
      if (labelled.every((taken) => Math.abs(taken - x(0)) > 30 * devicePixelRatio)) {
        ctx.fillText(emitter, x(0), plot.bbox.top + 4 * devicePixelRatio);
        labelled.push(x(0));
      }
    }
  });
}

function drawWaterfall(plot) {
  const nowS = shown.rows.at(-1)?.end_s;
  if (nowS == null) return;
  const { left, top, width, height } = plot.bbox;
  const known = new Map(shown.emitters.map((emitter) => [emitter.emitter, emitter.offset_hz]));
  inside(plot, (ctx) => {
    ctx.drawImage(picture, left, top, width, height);
    for (const row of shown.rows) {
      for (const [id, , offsetHz] of row.marks) {
        const offset = offsetHz ?? known.get(id);
        // One whose frequency is not known goes in the margin.
        const hz = offset == null ? shown.band[0] + 0.01 * row.rate_hz : shown.centreHz + offset;
        dot(plot, hz, row.end_s - nowS, colourOf(id), 1.3);
      }
    }
  });
}

/** From just under the noise to the strongest signal, but never so narrow that noise glares. */
function levelRange(rows, peaks) {
  const levels = Float32Array.from(rows.slice(-20).flatMap((row) => [...row.spectrum])).sort();
  const wanted = levels[levels.length >> 2] - 1.5;
  const low = Math.abs(wanted - shown.levels[0]) < 1 ? shown.levels[0] : Math.round(wanted); // no flicker
  return [low, low + Math.min(Math.max(5 * Math.ceil((Math.max(...peaks) + 1 - low) / 5), 10), 60)];
}

export function showBand(rows, emitters, spanS) {
  const last = rows.at(-1);
  for (const plot of [spectrum, waterfall]) cover(plot, last ? null : plot === waterfall ? "No samples yet" : " ");
  $("#colour-scale").hidden = !last;
  if (!last) return;
  const centreHz = last.centre_hz ?? 0;
  const band = [centreHz - last.rate_hz / 2, centreHz + last.rate_hz / 2];
  const placed = emitters.filter((emitter) => emitter.state === "confirmed" && emitter.offset_hz != null);
  Object.assign(shown, { rows, emitters: placed, spanS, band, centreHz });

  const bins = last.spectrum.length;
  const peaks = Array.from(last.spectrum);
  for (const row of rows) row.spectrum.forEach((db, bin) => (peaks[bin] = Math.max(peaks[bin], db)));
  const [low, high] = (shown.levels = levelRange(rows, peaks));
  const colour = (db) => palette[Math.round(255 * Math.min(Math.max((db - low) / (high - low), 0), 1))];
  const lineAt = (s) => Math.min(Math.round(((last.end_s - s) / spanS) * LINES), LINES);
  const pixels = new Uint32Array(bins * LINES).fill(pixel(LOST), 0, bins * lineAt(rows[0].start_s));
  for (const row of rows) {
    if (row.colouredFor !== `${low} ${high}`) row.pixels = Uint32Array.from(row.spectrum, colour);
    row.colouredFor = `${low} ${high}`;
    for (let line = lineAt(row.end_s); line < lineAt(row.start_s); line++) pixels.set(row.pixels, line * bins);
  }
  paint(picture, pixels, bins);
  write($("#colour-scale i:first-child"), String(low));
  write($("#colour-scale i:last-child"), `${high} dBFS`);

  const frequencies = Array.from(last.spectrum, (_, bin) => band[0] + ((bin + 0.5) * last.rate_hz) / bins);
  spectrum.setData([frequencies, peaks, Array.from(last.spectrum)]);
  waterfall.setData([band, [-spanS, 0]]);
}
