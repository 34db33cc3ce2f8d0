// Sends the same traffic at each algorithm's path, and hands the answers to the chart.

import { Chart } from './chart.js';
import { refreshTables } from './tables.js';

const BURST = 15;
const REFRESH = 1000;
const NOTICEABLE_WAIT = 200;

const element = id => document.getElementById(id);
const lanes = [...document.querySelectorAll('.lane')];
lanes.forEach(lane => lane.append(element('lane-parts').content.cloneNode(true)));
const chart = new Chart(lanes, element('axis'));
let stream = null;

function report(error) {
  element('problem').textContent = `The sample is not answering as it should: ${error.message}`;
  element('problem').hidden = false;
}

async function send(lane) {
  const sent = Date.now();
  const response = await fetch(`demo/${lane.id}`, { cache: 'no-store' });
  const answered = Date.now();
  await response.text();
  if (!response.ok && response.status !== 429) {
    throw new Error(`${response.url} answered ${response.status}`);
  }
  const outcome = response.ok ? 'admitted' : 'refused';
  const time = 'queues' in lane.dataset && response.ok ? answered : sent;
  lane.querySelector(`dd.${outcome}`).textContent++;
  chart.add(lane, time, time - sent > NOTICEABLE_WAIT ? 'queued' : outcome);
}

function sendToAll(count) {
  // A queued request keeps its connection, so those go last and hold up no others.
  const inTurn = lanes.toSorted((a, b) => ('queues' in a.dataset) - ('queues' in b.dataset));
  for (const lane of inTurn) {
    for (let i = 0; i < count; i++) {
      send(lane).catch(report);
    }
  }
}

function setStream(on) {
  clearInterval(stream);
  stream = on ? setInterval(() => sendToAll(1), 1000 / element('rate').value) : null;
  element('stream').setAttribute('aria-pressed', on);
  element('rate-shown').value = element('rate').value;
}

async function keepTablesFresh() {
  await refreshTables().then(() => { element('problem').hidden = true; }, report);
  setTimeout(keepTablesFresh, REFRESH);
}

element('burst').addEventListener('click', () => sendToAll(BURST));
element('stream').addEventListener('click', () => setStream(stream === null));
element('rate').addEventListener('input', () => setStream(stream !== null));
element('clear').addEventListener('click', () => {
  document.querySelectorAll('.lane dd').forEach(count => { count.textContent = 0; });
  chart.clear();
});
setStream(false);
keepTablesFresh();
