// The metered plan: shows each answer as it streams in, and then what it cost.

import { refreshAccount } from './account.js';
import { element } from './dom.js';
import { call, describeRefusal, report } from './server.js';

const BOOKS = 5;
const MOST_ANSWERS = 4;

let asked = 0;

/** Adds a line. Refusals make room first, so that repeated clicks push no open answer out of view. */
function addLine(className, text) {
  const list = element('advice');
  list.querySelector('.refusal')?.remove();
  if (list.children.length >= MOST_ANSWERS) {
    list.lastElementChild.remove();
  }
  const line = Object.assign(document.createElement('li'), { className, textContent: text });
  list.prepend(line);
  return line;
}

async function stream(response) {
  const line = addLine('', '');
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    line.append(part.value);
  }
  const words = line.textContent.trim().split(' ').length;
  line.append(Object.assign(document.createElement('small'), { textContent: `Charged ${words} words` }));
}

async function ask() {
  const response = await call(`api/advice/${1 + asked++ % BOOKS}`);
  if (response.ok) {
    await Promise.all([stream(response), refreshAccount()]);
  } else {
    addLine('refusal', await describeRefusal(response));
  }
  await refreshAccount();
}

element('ask').addEventListener('click', () => ask().catch(report));
