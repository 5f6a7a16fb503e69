// A browser that an end-to-end test steers with the real mouse and keyboard; see tests/e2e/support/browser.hpp.
// Usage: node driver.mjs chromium|firefox. Each line of input is a list of a command and its arguments.

import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';

const puppeteer = createRequire(`${process.env.DROVER_TEST_NODE}/`)('puppeteer-core');
// Chromium's sandbox cannot start for root, or in a chroot or container. It opens only the test's own pages.
const browsers = {
  chromium: { executablePath: '/usr/bin/chromium', pipe: true, args: ['--no-sandbox', '--disable-gpu', '--disable-component-update'] },
  firefox: { browser: 'firefox', executablePath: '/usr/bin/firefox-esr' },
};
const browser = await puppeteer.launch({ ...browsers[process.argv[2]], acceptInsecureCerts: true, timeout: 120_000 });
const page = await browser.newPage();
await page.setViewport({ width: 1360, height: 900 });
page.setDefaultTimeout(60_000);
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));

/** The bit that compareDocumentPosition() sets for an earlier element. */
const PRECEDING = 2;

/** Runs in the page. An open dialog hides all else. */
function findUsable(label, rowText) {
  const root = document.querySelector('dialog[open]') ?? document;
  const scopes = rowText ? [...root.querySelectorAll('tr')].filter((row) => row.innerText.includes(rowText)) : [root];
  const nameOf = (element) => element.ariaLabel ?? (element.labels?.[0] ?? element).innerText.split('\n')[0].trim();
  return scopes.flatMap((scope) => [...scope.querySelectorAll('a, button, input, select, summary')])
    .find((element) => nameOf(element) === label && element.ariaDisabled !== 'true' && element.checkVisibility());
}

const find = (label, rowText = '') => page.waitForFunction(findUsable, { polling: 50 }, label, rowText);

async function point(label, rowText) {
  const place = await (await find(label, rowText)).evaluate((element) => {
    element.scrollIntoView({ block: 'nearest' });
    const box = element.getClientRects()[0];
    return box && [box.x + box.width / 2, box.y + box.height / 2];
  });
  if (!place) return point(label, rowText);
  await page.mouse.move(place[0] - 8, place[1]);
  await page.mouse.move(...place);
  const hasArrived = await (await find(label, rowText)).evaluate((element, [x, y]) => element.contains(document.elementFromPoint(x, y)), place);
  return hasArrived ? place : point(label, rowText);
}

async function click() {
  await page.mouse.down();
  await page.mouse.up();
}

const commands = {
  async open(url) { await page.goto(url); },
  back: () => page.evaluate(() => history.back()),
  resize: (width, height) => page.setViewport({ width, height }),
  evaluate: (code) => page.evaluate(code),
  async screenshot(path) { await page.screenshot({ path }); },
  faults: () => faults,

  point,
  click,
  press: (label, rowText) => point(label, rowText).then(click),
  doubleClick: async (label, rowText) => page.mouse.click(...await point(label, rowText), { count: 2, delay: 60 }),
  key: (name) => page.keyboard.press(name),
  choose: async (label, value) => (await find(label)).select(value),

  async type(label, text) {
    await (await find(label)).evaluate((input) => {
      input.focus();
      input.select();
    });
    await page.keyboard.type(text);
  },

  /** Firefox leaves the page at its end, so this goes backwards where that is the way. */
  async tabTo(label, rowText) {
    await page.evaluate(() => document.activeElement === document.body && document.querySelector('button').focus());
    for (let presses = 0; presses < 200; presses++) {
      const way = await (await find(label, rowText)).evaluate((element) => document.activeElement.compareDocumentPosition(element));
      if (way === 0) return;
      if (way & PRECEDING) await page.keyboard.down('Shift');
      await page.keyboard.press('Tab');
      if (way & PRECEDING) await page.keyboard.up('Shift');
    }
    throw new Error(`Tab does not reach ${label}`);
  },

  text: (selector) => page.$$eval(selector, (all) => all.map((element) => element.innerText).join('\n')),
  count: (selector) => page.$$eval(selector, (all) => all.length),
  rows: (name) => page.$$eval(`table[aria-label="${name}"] tbody tr`, (all) => all.map((row) => [...row.cells].map((cell) => cell.innerText.trim()))),

  line: (title, label) => page.$$eval(`canvas[aria-label="${title}"]`,
    ([canvas], wanted) => window.Chart.getChart(canvas ?? '')?.data.datasets.find((each) => each.label === wanted).data ?? [], label),

  /** What lies beyond the right edge of the window. */
  cutOff: () => page.$$eval('a, button, input, select, td, .tile, .notice', (all) =>
    all.filter((element) => element.getBoundingClientRect().right > innerWidth + 1).map((element) => element.innerText || element.tagName)),

  /** Until releaseAnswers(), the page does not get the answers to requests with this text, even if it gives them up. */
  holdAnswers: (text) => page.evaluate((part) => {
    const plainFetch = window.fetch;
    const released = new Promise((resolve) => { window.releaseAnswers = resolve; });
    window.heldAnswers = 0;
    window.fetch = async (url, init) => {
      if (!`${url} ${init.body}`.includes(part)) return plainFetch(url, init);
      const response = await plainFetch(url, { ...init, signal: null });
      window.heldAnswers++;
      return released.then(() => response);
    };
  }, text),

  releaseAnswers: () => page.evaluate(() => {
    window.releaseAnswers();
    // By then the page has read them.
    return new Promise((resolve) => { setTimeout(resolve, 300); });
  }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await commands[name](...values) ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: `${error.message}; ${faults.join('; ')}\n${await commands.text('body').catch(() => '')}`.slice(0, 3000) }));
  }
}
await browser.close();
