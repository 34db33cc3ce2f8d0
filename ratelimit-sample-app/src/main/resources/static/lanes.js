// Sends the same requests at each algorithm's path, and hands the answers to the chart.

import { Chart } from './chart.js';
import { element } from './dom.js';
import { call, report } from './server.js';

const NOTICEABLE_WAIT = 200;

const lanes = [...document.querySelectorAll('.lane')];
lanes.forEach(lane => lane.append(element('lane-parts').content.cloneNode(true)));
const chart = new Chart(lanes, element('axis'));

// The browser has six connections and queues the rest. Only its own timings tell when a request really left.
const awaitedTimings = new Map();
new PerformanceObserver(list => list.getEntries().forEach(timing => awaitedTimings.get(timing.name)?.(timing)))
  .observe({ type: 'resource' });
let serial = 0;

async function send(lane) {
  const url = new URL(`demo/${lane.id}?n=${serial++}`, location).href;
  const timing = new Promise(resolve => awaitedTimings.set(url, resolve));
  try {
    const response = await call(url);
    await response.text();
    draw(lane, response.ok, await timing);
  } finally {
    awaitedTimings.delete(url);
  }
}

function draw(lane, admitted, { requestStart, responseStart }) {
  const outcome = admitted ? 'admitted' : 'refused';
  const queued = admitted && 'queues' in lane.dataset && responseStart - requestStart > NOTICEABLE_WAIT;
  const time = Math.round(Date.now() - performance.now() + (queued ? responseStart : requestStart));
  lane.querySelector(`dd.${outcome}`).textContent++;
  chart.add(lane, time, queued ? 'queued' : outcome);
}

export function sendToAll(count) {
  // A queued request keeps its connection, so those go last and hold up no others.
  const inTurn = lanes.toSorted((a, b) => ('queues' in a.dataset) - ('queues' in b.dataset));
  for (const lane of inTurn) {
    for (let i = 0; i < count; i++) {
      send(lane).catch(report);
    }
  }
}

export function clearLanes() {
  document.querySelectorAll('.lane dd').forEach(count => { count.textContent = 0; });
  chart.clear();
}
