// The readouts, the health lamp and the alarm.

import { $, UNKNOWN, duration, fixed, percent, quantity, write } from "./show.js";

const STUCK_AFTER_S = 5; // the service reports each second

export function showReadouts({ receiver, status, headroom, clipped_fraction }) {
  write($("#receiver"), receiver);
  readout("#centre", quantity(status?.centre_frequency_hz, "Hz", 6));
  readout("#rate", quantity(status?.sample_rate_hz, "S/s"));
  readout("#noise", fixed(status?.noise_floor_dbfs, "dBFS"));
  readout("#clipping", percent(clipped_fraction, 1), clipped_fraction > 0.001);
  readout("#headroom", percent(headroom), (headroom ?? 1) < 0.1);
  readout("#clock", status?.time?.slice(0, 19).replace("T", " ") ?? UNKNOWN);
  const lost = status?.samples_lost;
  const share = lost && ` (${percent(lost / status.samples_expected, 2)})`;
  readout("#lost", lost ? lost.toLocaleString("en") + share : String(lost ?? UNKNOWN), lost > 0);
  $("#lost").title = Object.entries(status?.samples_lost_by_reason ?? {})
    .map(([reason, count]) => `${reason}: ${count.toLocaleString("en")}`)
    .join("\n");
}

function readout(selector, text, warn = false) {
  write($(selector), text);
  $(selector).dataset.level = warn ? "warn" : "";
}

/** `loss` is null while connected, and otherwise says since when and why not. */
export function showHealth(state, reportAgeS, loss) {
  const [level, word, alarm] = judge(state, reportAgeS, loss);
  write($("#health"), word);
  write($("#alarm"), alarm ?? "");
  $("#health").dataset.level = $("#alarm").dataset.level = level;
  $("#alarm").hidden = !alarm;
  document.body.classList.toggle("stale", level === "bad");
  document.title = [level !== "ok" && word.toUpperCase(), state?.receiver, "lpiwatch"].filter(Boolean).join(" · ");
}

function judge(state, reportAgeS, loss) {
  const status = state?.status;
  if (status?.final) return ["idle", "ended", "The run has ended. This is its last picture."];
  if (loss) {
    const since = duration((Date.now() - loss.since) / 1000);
    const why = loss.reason ? `: ${loss.reason}` : "";
    return ["bad", "no connection", `No connection to the service for ${since}${why}. Trying again.`];
  }
  if (reportAgeS > STUCK_AFTER_S) {
    return ["bad", "stuck", `The service has not reported for ${duration(reportAgeS)}.`];
  }
  if (!status) return ["idle", "starting"];
  const problems = status.problems.join("; ");
  if (status.health === "stalled") return ["bad", "stalled", `Stalled: ${problems}`];
  if (status.health === "degraded") return ["warn", "degraded", `Degraded: ${problems}`];
  return ["ok", "receiving"];
}
