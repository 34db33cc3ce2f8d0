// Calls the sample. When it fails or falls silent, this shows the banner and drops every open call.

import { element, write } from './dom.js';

const PATIENCE = 4000;

let calls = new AbortController();
let unanswered = 0;
let watchdog;

// Any answer is a sign of life. A timeout for each call would mistake the browser's own queue for a frozen server.
function watch() {
  clearTimeout(watchdog);
  watchdog = unanswered > 0 ? setTimeout(report, PATIENCE) : null;
}

/** Returns a response that is a success or a refusal. */
export async function call(path) {
  if (unanswered++ === 0) {
    watch();
  }
  try {
    const response = await fetch(path, { cache: 'no-store', signal: calls.signal });
    if (!response.ok && response.status !== 429) {
      throw new Error(`${response.url} answered ${response.status}`);
    }
    return response;
  } finally {
    unanswered--;
    watch();
  }
}

export const read = async path => (await call(path)).json();

export async function describeRefusal(response) {
  const policies = (await response.json())['violated-policies'].join(' and ');
  const seconds = Number(response.headers.get('Retry-After'));
  const when = seconds < 3600 ? `in ${seconds} s` : `on ${new Date(Date.now() + seconds * 1000).toLocaleString()}`;
  return `429: refused by the ${policies} policy. Retry ${when}.`;
}

export function report(error) {
  if (error?.name === 'AbortError') {
    return;
  }
  console.error(error ?? 'The sample is silent');
  calls.abort();
  calls = new AbortController();
  write(element('problem'), 'The sample is not answering as it should, so all traffic has stopped. Is it still running?');
  element('problem').toggleAttribute('hidden', false);
  dispatchEvent(new Event('outage'));
}

export function recovered() {
  element('problem').toggleAttribute('hidden', true);
}
