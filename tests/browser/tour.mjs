// Uses the dashboard as an operator would. tests/e2e/web/dashboard_test.cpp sets up the app, and checks the effects.
// Usage: node tour.mjs LINK. With SCREENSHOTS=DIRECTORY, each page is saved there in each theme and size.

import assert from 'node:assert/strict';
import { createRequire } from 'node:module';

const { chromium } = createRequire(`${process.env.DROVER_TEST_NODE}/`)('playwright-core');
const link = new URL(process.argv[2]);
const browser = await chromium.launch({ executablePath: '/usr/bin/chromium', args: ['--disable-background-networking'] });
const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));
page.on('console', (message) => /Content Security/.test(message.text()) && faults.push(message.text()));
page.on('request', (request) => request.url().startsWith(link.origin) || faults.push(request.url()));

const see = (text) => page.getByText(text).first().waitFor();
const press = (name, within = page) => within.getByRole('button', { name, exact: true }).first().click();
const confirm = (name) => press(name, page.getByRole('dialog'));
const visit = (name) => page.getByRole('navigation').getByRole('link', { name }).click();

async function look(name) {
  const looks = [['light', 1360, 900], ['dark', 1360, 900], ['dark', 390, 800], ['light', 390, 800]];
  for (const [colorScheme, width, height] of [...looks.slice(process.env.SCREENSHOTS ? 1 : 3), looks[0]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height });
    await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
    if (process.env.SCREENSHOTS) {
      if (await page.locator('canvas').count() > 0) await page.waitForTimeout(2200); // the charts' next refresh
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${colorScheme}-${width}.png` });
    }
  }
}

// The queue `parked` has four jobs, of which one is delayed, and one job is running.
async function tourJobs() {
  await page.getByRole('link', { name: 'App\\Jobs\\Task' }).click();
  await see('id: "endless"');
  await see('Waiting on');
  await look('job');
  await press('Cancel job');
  await confirm('End the job');
  await see('was cancelled by the dashboard');

  await page.getByRole('navigation').getByRole('link', { name: 'Jobs', exact: true }).click();
  await press('By class');
  await see('4 waiting jobs');
  await look('job-counts');
  await page.getByRole('link', { name: 'App\\Jobs\\TaggedTask' }).click();
  await see('order:<img src=x>');
  assert.equal(await page.locator('main img').count(), 0);
  await look('jobs');
  await page.reload();
  await press('Delete matching');
  await see('Delete 2 jobs of shop?');
  await see('All with class “App\\Jobs\\TaggedTask”');
  await confirm('Delete');
  await see('No job matches');
  await press('Undo');
  await confirm('Restore');
  await page.getByRole('row').filter({ hasText: 'order:<img' }).getByLabel('Select', { exact: true }).check();
  await press('Move 1 selected');
  await page.getByRole('dialog').getByLabel('Queue').fill('elsewhere');
  await confirm('Count them');
  await confirm('Move');
  await page.getByRole('link', { name: 'elsewhere' }).waitFor();

  await press('Ended');
  await page.getByRole('link', { name: 'order:70' }).click();
  await page.waitForFunction(() => document.querySelectorAll('tbody tr').length === 1);
  assert.match(page.url(), /#jobs\?app=shop&state=ended&tag=order%3A70$/);
  await look('history');
}

try {
  await page.goto(link.origin);
  await page.getByLabel('Token').fill('not-the-token');
  await press('Sign in');
  await see('not this master’s token');
  await look('sign-in');
  await page.goto(link.href);
  await see('Jobs a minute');
  assert.doesNotMatch(page.url(), /token/);
  await page.waitForFunction(() => window.Chart.getChart(document.querySelector('canvas')).data.datasets[0].data.some(Boolean));
  await look('overview');

  await visit('Job classes');
  await page.getByRole('link', { name: 'App\\Jobs\\Task' }).click();
  await see('Run time');
  await look('classes');

  await visit('Recent jobs');
  await see('<img src=x onerror=alert(1)>');
  await look('recent');
  await page.getByRole('searchbox').fill('order:7');
  await page.waitForFunction(() => document.querySelectorAll('tbody tr').length === 1);
  await page.getByRole('searchbox').fill('nothing like it');
  await see('No recent job matches');

  await visit('Batches');
  await see('2 of 3');
  await look('batches');

  await visit('Failed jobs');
  await see('5 failed jobs');
  await look('failed');
  await page.getByRole('row').filter({ hasText: 'onerror' }).getByRole('link').first().click();
  await see('id: "markup"');
  await look('failed-job');
  assert.equal(await page.locator('main img').count(), 0);
  await press('Forget');
  await confirm('Forget');
  await see('4 failed jobs');
  await page.getByText('Filters', { exact: true }).click();
  await page.getByLabel('error').fill('not yet');
  await press('Apply');
  await see('3 failed jobs');
  assert.match(page.url(), /#failed\?app=shop&error=not\+yet$/);
  await look('failed-filters');
  await visit('Failed jobs');
  await see('4 failed jobs');
  await page.getByRole('searchbox').fill('NOT YET');
  await see('3 failed jobs');
  await press('Retry', page.getByRole('row').nth(1));
  await see('2 failed jobs');
  await page.getByLabel('Select this page').check();
  await press('Retry 2 selected');
  await confirm('Retry');
  await see('No failed job matches');

  await visit('Queues and workers');
  await press('Scale');
  await page.getByLabel('At least').fill('9');
  await page.getByLabel('At most').fill('3');
  await confirm('Scale');
  await see('must not be above');
  await page.getByLabel('At least').fill('3');
  await page.getByLabel('At most').fill('3');
  await confirm('Scale');
  await see('3 workers · size 3 (scaled)');
  await press('Restart');
  await confirm('Restart');
  await see('now runs');
  await press('Pause a class or queue');
  await page.getByLabel('Class').fill('App\\Jobs\\TaggedTask');
  await page.getByLabel('For, such as 10m').fill('10m');
  await confirm('Pause');
  await page.getByRole('row').filter({ hasText: 'TaggedTask' }).getByText('pause', { exact: true }).waitFor();
  await look('queues');
  await press('Resume');
  await see('No class or queue is held');
  await press('Pause');
  await page.getByRole('button', { name: 'Resume' }).waitFor();

  await tourJobs();

  await visit('Schedule');
  for (const [name, outcome] of [['tidy', 'done'], ['<img src=y>', 'failed']]) {
    const row = page.getByRole('row').filter({ hasText: name });
    await press('Run now', row);
    await confirm('Run');
    await row.getByText(outcome).waitFor();
  }
  await see('<img src=x> is broken');
  assert.equal(await page.locator('main img').count(), 0);
  await look('schedule');
  await page.getByRole('link', { name: 'tidy' }).click();
  await page.getByRole('row').filter({ hasText: '(schedule)' }).waitFor();

  await visit('Hosts');
  await see('(this one)');
  await look('hosts');

  await visit('Timeline');
  await see('generation 2 boots');
  await see('its size is fixed');
  await look('timeline');
  await page.context().setOffline(true);
  await see('Drover does not answer');
  await look('offline');
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
