// Shows what the actuator's ratelimits endpoint says.

const MOST_KEYS = 10;

async function read(path) {
  const response = await fetch(`actuator/ratelimits${path}`, { cache: 'no-store' });
  if (!response.ok) {
    throw new Error(`${response.url} answered ${response.status}`);
  }
  return response.json();
}

// Keys come from clients, so they are only ever written as text.
function fill(id, rows) {
  document.getElementById(id).replaceChildren(...rows.map(values => {
    const row = document.createElement('tr');
    for (const value of values) {
      const cell = row.insertCell();
      cell.textContent = value.toLocaleString();
      cell.classList.toggle('number', typeof value === 'number');
    }
    return row;
  }));
}

export async function refreshTables() {
  const policies = Object.entries((await read('')).policies);
  fill('policies', policies.map(([name, policy]) => [name, policy.limits.join(', '), policy.allowed, policy.rejected]));

  // One at a time, which leaves the browser's few connections to the requests on the chart.
  const keys = [];
  for (const [name] of policies.filter(([, policy]) => policy.rejected > 0)) {
    const { topRejected } = await read(`/${encodeURIComponent(name)}`);
    keys.push(...topRejected.map(({ key, rejected }) => [key, name, rejected]));
  }
  fill('keys', keys.sort((a, b) => b[2] - a[2]).slice(0, MOST_KEYS));
}
