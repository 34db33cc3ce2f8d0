// Signs in and out, calls the API, and shows what the user has left.

import { element, fill, write } from './dom.js';
import { call, describeRefusal, read, report } from './server.js';

function showQuotas(id, usages) {
  const quotas = Object.entries(usages).flatMap(([unit, usage]) => usage.quotas.map(quota => ({ unit, ...quota })));
  fill(element(id), quotas, () => element('quota').content.firstElementChild.cloneNode(true), (row, quota) => {
    const [name, meter, left] = row.children;
    write(name, quota.limit.replace(/^\d+/, `$& ${quota.unit}`).replace('concurrent', 'at once'));
    write(left, `${quota.remaining.toLocaleString()} left`);
    meter.max = parseInt(quota.limit);
    meter.value = quota.remaining;
  });
}

export async function refreshAccount() {
  const { user, api, words, streams } = await read('account');
  write(element('who'), user === null ? 'Sign in' : `Signed in as ${user}`);
  write(element('whose'), user === null ? 'Your quota' : `Your quota as ${user}`);
  element('sign-out').hidden = user === null;
  showQuotas('api-quotas', { calls: api });
  showQuotas('plan-quotas', { words, streams });
}

async function callApi(path) {
  const response = await call(path);
  const left = response.headers.get('X-RateLimit-Remaining');
  const text = response.ok
    ? `200: ${[await response.json()].flat().map(book => book.title).join(', ')}. Its tightest limit has ${left} left.`
    : await describeRefusal(response);
  write(element('answer'), `GET /${path} → ${text}`);
  element('answer').classList.toggle('refusal', !response.ok);
  await refreshAccount();
}

// The token is fetched last, so that it holds even if the sample has restarted since the page was loaded.
async function submit({ target: form, submitter }) {
  form.elements._csrf.value = await (await call('account/csrf')).text();
  form.action = submitter?.getAttribute('formaction') ?? 'login';
  form.submit();
}

document.forms[0].addEventListener('submit', event => {
  event.preventDefault();
  submit(event).catch(report);
});
element('wrong-password').hidden = !new URLSearchParams(location.search).has('error');
element('search').addEventListener('click', () => callApi('api/search?q=time').catch(report));
element('book').addEventListener('click', () => callApi('api/books/1').catch(report));
