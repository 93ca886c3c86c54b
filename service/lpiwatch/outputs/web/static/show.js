// Numbers as words, and words into the page. Text only ever goes in as text, never as markup.

export const UNKNOWN = "–";
const PREFIXES = { "-3": "n", "-2": "µ", "-1": "m", 0: "", 1: "k", 2: "M", 3: "G" };
const COLOURS = ["#5ccfe6", "#d6a2ff", "#b5e06a", "#ff9ecb", "#82aaff", "#f0e6a8", "#5fe0b7", "#d9b38c"];

export const $ = (selector) => document.querySelector(selector);
export const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** Leaves unchanged text alone, so that it can be selected and copied. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function colourOf(emitter) {
  return COLOURS[(Number(emitter.replace(/\D/g, "")) + COLOURS.length - 1) % COLOURS.length];
}

export function prefixFor(value) {
  const power = value ? Math.max(-3, Math.min(3, Math.floor(Math.log10(Math.abs(value)) / 3))) : 0;
  return [PREFIXES[power], 1000 ** power];
}

/** Keeps trailing zeros, so that a reading holds its width as it changes. */
export function quantity(value, unit, digits = 4) {
  if (value == null) return UNKNOWN;
  const [prefix, scale] = prefixFor(Number(value.toPrecision(digits)));
  return `${(value / scale).toPrecision(digits)} ${prefix}${unit}`.trim();
}

export const fixed = (value, unit, decimals = 1) =>
  value == null ? UNKNOWN : `${value.toFixed(decimals)} ${unit}`.trim();

export const percent = (share, decimals = 0) => fixed(share == null ? null : 100 * share, "%", decimals);

export function frequency({ frequency_hz, offset_hz }) {
  if (frequency_hz != null) return quantity(frequency_hz, "Hz", 6);
  return (offset_hz > 0 ? "+" : "") + quantity(offset_hz, "Hz");
}

export function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
