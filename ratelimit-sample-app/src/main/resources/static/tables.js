// Shows what the actuator's ratelimits endpoint says.

import { element, fill, write } from './dom.js';
import { read } from './server.js';

const MOST_KEYS = 10;

// Such a policy admits every request that it does not count, so that number says nothing about its limit.
const COUNTS_ONLY = new Map([['login', 'wrong passwords']]);

function show(id, rows) {
  fill(element(id), rows, () => document.createElement('tr'), (row, values) =>
    fill(row, values, () => document.createElement('td'), (cell, value) => {
      write(cell, value?.toLocaleString() ?? '–');
      cell.classList.toggle('number', typeof value !== 'string');
    }));
}

function policyRow([name, { limits, tiers, allowed, rejected }]) {
  const counted = COUNTS_ONLY.get(name);
  const lines = [
    limits.join(', '),
    ...Object.entries(tiers).map(([tier, own]) => `${tier}: ${own.limits.join(', ')}`),
    ...counted ? [`counts only ${counted}`] : [],
  ];
  return [name, lines.join('\n'), counted ? null : allowed, rejected];
}

export async function refreshTables() {
  const policies = Object.entries((await read('actuator/ratelimits')).policies);
  show('policies', policies.map(policyRow));

  // One at a time, which leaves the browser's few connections to the requests on the chart.
  const keys = [];
  for (const [name] of policies.filter(([, policy]) => policy.rejected > 0)) {
    const { topRejected } = await read(`actuator/ratelimits/${encodeURIComponent(name)}`);
    keys.push(...topRejected.map(({ key, rejected }) => [key, name, rejected]));
  }
  show('keys', keys.sort((a, b) => b[2] - a[2]).slice(0, MOST_KEYS));
}
