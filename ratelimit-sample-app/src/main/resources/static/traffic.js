// The chart's controls.

import { element, write } from './dom.js';
import { clearLanes, sendToAll } from './lanes.js';
import { burstDelays } from './pattern.js';

const BURST = 15;
const CAPTIONS = [
  'The first burst uses up every limit. A second follows, just after the next window starts…',
  'The second burst shows how much each algorithm had given back by then.',
];

let stream = null;
let bursts = [];

function setStream(on) {
  const rate = element('rate').value;
  clearInterval(stream);
  stream = on ? setInterval(() => sendToAll(1), 1000 / rate) : null;
  write(element('stream'), on ? 'Stop the stream' : 'Start a stream');
  write(element('rate-shown'), `${rate} a second`);
}

function stopPattern() {
  bursts.forEach(clearTimeout);
  write(element('caption'), '');
}

function stop() {
  stopPattern();
  setStream(false);
}

function playPattern() {
  stop();
  clearLanes();
  write(element('caption'), 'Waiting for the right moment in the window…');
  bursts = burstDelays(Date.now()).map((delay, index) => setTimeout(() => {
    write(element('caption'), CAPTIONS[index]);
    sendToAll(BURST);
  }, delay));
}

element('compare').addEventListener('click', playPattern);
element('burst').addEventListener('click', () => sendToAll(BURST));
element('stream').addEventListener('click', () => setStream(stream === null));
element('rate').addEventListener('input', () => setStream(stream !== null));
element('clear').addEventListener('click', () => {
  stopPattern();
  clearLanes();
});
addEventListener('outage', stop);
stop();
