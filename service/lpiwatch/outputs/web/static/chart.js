// What every plot shares: the look, the axes, and following the size of its panel.

import { $, theme } from "./show.js";

export function axis(values, more = {}) {
  return {
    stroke: theme("--muted"),
    font: `11px ${theme("--mono")}`,
    grid: { stroke: theme("--rule"), width: 1 },
    ticks: { show: false },
    gap: 6,
    values: (_, splits) => values(splits),
    ...more,
  };
}

const secondsAgo = (splits) => splits.map((s) => (s === 0 ? "now" : `${s} s`));

export const agoAxis = (more = {}) => axis(secondsAgo, { size: 26, incrs: [1, 2, 5, 10, 15, 20, 30, 60], space: 56, ...more });
export const levelAxis = (unit) => axis((splits) => splits.map((v) => `${+v.toFixed(2)}${unit}`), { size: 60, space: 26, incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4] });

/** A range that moves in whole steps, so that the axis holds still. */
export function steadyRange(step) {
  return (_, low, high) => [Math.floor((low ?? 0) / step - 0.1) * step, Math.ceil((high ?? step) / step + 0.1) * step];
}

/** `describe(x, y)` puts the point under the pointer into the panel's heading. */
export function chart(selector, { describe, hooks = {}, ...options }) {
  const box = $(selector);
  const size = () => ({ width: Math.max(box.clientWidth, 120), height: Math.max(box.clientHeight, 50) });
  const setCursor = ({ cursor: { idx }, data }) => {
    const value = data[1]?.[idx];
    box.parentElement.querySelector("output").textContent = value == null ? "" : describe(data[0][idx], value);
  };
  const plot = new uPlot(
    {
      ...size(),
      padding: [8, 30, 0, 0],
      legend: { show: false },
      cursor: { show: Boolean(describe), y: false, points: { show: false }, drag: { x: false } },
      hooks: describe ? { ...hooks, setCursor: [setCursor] } : hooks,
      ...options,
    },
    options.series.map(() => []),
    box,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  return plot;
}

/** Covers a plot with the reason why it has nothing to show, or uncovers it. */
export function cover(plot, reason) {
  const { dataset } = plot.root.parentElement;
  if (reason) dataset.empty = reason;
  else delete dataset.empty;
}

/** Runs `draw` with a context that is clipped to the plot's area. */
export function inside({ ctx, bbox }, draw) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw(ctx);
  ctx.restore();
}

export function dot(plot, x, y, colour, radius) {
  const { ctx } = plot;
  ctx.fillStyle = colour;
  ctx.beginPath();
  ctx.arc(plot.valToPos(x, "x", true), plot.valToPos(y, "y", true), radius * devicePixelRatio, 0, 2 * Math.PI);
  ctx.fill();
}
