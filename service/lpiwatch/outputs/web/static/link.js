// The connection to the service: a stream of JSON lines, which is opened again whenever it ends.

const SILENCE_MS = 5000; // a line comes four times a second
const RETRY_MS = 1000;

// `fetch` refuses an address that holds a password, as the page's own may.
const address = (path) => new URL(path, location.origin + location.pathname);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export async function fetchEmitter(id) {
  const path = `console/emitters/${encodeURIComponent(id)}`;
  const response = await fetch(address(path), { signal: AbortSignal.timeout(SILENCE_MS) });
  return response.ok ? response.json() : null;
}

/** Calls onUpdate(update, isFirst) for each line, and onLoss(reason) when there are no more. */
export async function follow(onUpdate, onLoss) {
  let link;
  // A browser allows only six connections to a host, so a hidden tab gives its own up.
  document.addEventListener("visibilitychange", () => document.hidden && link?.abort());
  for (;;) {
    if (document.hidden) {
      await new Promise((wake) => document.addEventListener("visibilitychange", wake, { once: true }));
    }
    link = new AbortController();
    const reason = await readLines(link, onUpdate).catch(() => "");
    link.abort();
    if (!document.hidden) {
      onLoss(reason);
      await pause(RETRY_MS);
    }
  }
}

async function readLines(link, onUpdate) {
  const watchdog = () => setTimeout(() => link.abort(), SILENCE_MS);
  let timer = watchdog();
  const response = await fetch(address("console/updates"), { signal: link.signal });
  if (!response.ok) return response.status < 500 ? (await response.text()).trim() : "";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let isFirst = true;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(timer);
    timer = watchdog();
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      onUpdate(JSON.parse(line), isFirst);
      isFirst = false;
    }
  }
  return "";
}
