// Looks at the dashboard with `http.read_token`. tests/e2e/web/access_test.cpp sets up the app.
// Usage: node read-only.mjs READ_LINK FULL_LINK

import assert from 'node:assert/strict';
import { createRequire } from 'node:module';

const { chromium } = createRequire(`${process.env.DROVER_TEST_NODE}/`)('playwright-core');
const link = new URL(process.argv[2]);
const browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args: ['--disable-background-networking'] });
const page = await browser.newPage();
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));

const see = (text) => page.getByText(text).first().waitFor();
const visit = (name) => page.getByRole('navigation').getByRole('link', { name, exact: true }).click();

async function seeWithoutControls(text) {
  await see(text);
  const labels = await page.locator('main button:not(.sort)').allTextContents();
  assert.deepEqual(labels.filter((label) => /Pause|Resume|Scale|Restart|Stop|Retry|Forget|Delete|Move|Restore|Cancel|Run /.test(label)), [], text);
  assert.equal(await page.locator('main input[type=checkbox]').count(), 0);
  assert.doesNotMatch(await page.locator('main').textContent(), /(card|ing)-4111/);
}

try {
  await page.goto(link.href);
  await see('Jobs a minute');
  await see('read-only');

  await page.goto(`${link.origin}/?token=a-token-from-long-ago`);
  await see('That link’s token is not valid');
  await see('Jobs a minute');
  assert.doesNotMatch(page.url(), /token/);

  await visit('Queues and workers');
  await seeWithoutControls('Generation 1');
  await page.getByRole('link', { name: 'App\\Jobs\\Task' }).click();
  await seeWithoutControls('Waiting on');
  await visit('Jobs');
  await seeWithoutControls('parked');
  await visit('Failed jobs');
  await seeWithoutControls('1 failed job');
  await page.getByRole('link', { name: 'App\\Jobs\\Task' }).click();
  await seeWithoutControls('declined');
  await see('This token does not show arguments');

  await page.goto(process.argv[3]);
  await see('Jobs a minute');
  await page.goto(link.href);
  await see('You stay signed in with all rights');
  await visit('Queues and workers');
  await page.getByRole('button', { name: 'Scale' }).waitFor();
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
