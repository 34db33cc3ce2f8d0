// Starts the page's parts, and keeps what they show fresh.

import './advice.js';
import './traffic.js';
import { refreshAccount } from './account.js';
import { recovered, report } from './server.js';
import { refreshTables } from './tables.js';

const REFRESH = 1000;

async function keepFresh() {
  await refreshAccount().then(refreshTables).then(recovered, report);
  setTimeout(keepFresh, REFRESH);
}

keepFresh();
