import { component, h } from '../dom.js';
import { count, duration } from '../format.js';
import { card, empty } from './elements.js';

/** @typedef {[key: string, label: string, colour: string, isDashed?: boolean][]} Lines */

/**
 * @typedef {object} Plot
 * @property {string} title
 * @property {'bar' | 'line'} type
 * @property {Lines} lines
 * @property {(value: any) => string} format
 * @property {Record<string, any[]>} series With `time`, and `unknown` for the times that are shaded.
 * @property {number} step
 * @property {string} note
 */

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {HTMLCanvasElement} canvas @param {Plot} plot */
function createChart(canvas, { type, lines, format }) {
  const stacked = type === 'bar';
  const text = { color: () => colour('muted') };
  const datasets = lines.map(([, label, , isDashed]) =>
    ({ label, borderWidth: stacked ? 0 : 2, borderDash: isDashed ? [4, 4] : [], cubicInterpolationMode: 'monotone' }));
  const shade = { label: 'Not known', type: 'bar', yAxisID: 'shade', barPercentage: 1, categoryPercentage: 1, grouped: false, order: 1 };
  const hasPoints = (/** @type {{datasetIndex: number}} */ item, /** @type {any} */ data) =>
    data.datasets[item.datasetIndex].data.some((/** @type {unknown} */ value) => value !== null);
  // A value between two gaps has no line to show it.
  const isAlone = (/** @type {any} */ { dataset, dataIndex: at }) => [at - 1, at + 1].every((other) => (dataset?.data[other] ?? null) === null);
  return new (/** @type {any} */ (window).Chart)(canvas, {
    type,
    data: { datasets: [...datasets, shade] },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      elements: { point: { radius: (/** @type {any} */ point) => (isAlone(point) ? 2 : 0) } },
      scales: {
        x: { stacked, grid: { display: false, drawBorder: false }, ticks: { ...text, maxTicksLimit: 5, maxRotation: 0, autoSkipPadding: 20 } },
        y: {
          stacked,
          beginAtZero: true,
          grid: { color: () => colour('line'), drawBorder: false },
          ticks: { ...text, maxTicksLimit: 5, callback: (/** @type {number} */ value) => format(value), precision: format === count ? 0 : undefined },
        },
        shade: { display: false, min: 0, max: 1 },
      },
      plugins: {
        legend: { align: 'end', labels: { usePointStyle: true, boxWidth: 7, boxHeight: 7, filter: hasPoints } },
        tooltip: {
          filter: (/** @type {any} */ item) => item.raw !== null,
          callbacks: { label: (/** @type {any} */ { dataset, raw }) => (dataset.yAxisID === 'shade' ? dataset.label : `${dataset.label}: ${format(raw)}`) },
        },
      },
    },
  });
}

/** @param {any} chart @param {Plot} plot */
function showSeries(chart, { lines, series, step }) {
  const timeStyle = step < 60 ? 'medium' : 'short';
  chart.data.labels = series.time.map((at) => new Date(at * 1000).toLocaleTimeString('en-GB', { timeStyle }));
  lines.forEach(([key, , name], i) => {
    Object.assign(chart.data.datasets[i], { data: [...series[key]], borderColor: colour(name), backgroundColor: colour(name) });
  });
  Object.assign(chart.data.datasets.at(-1), { data: series.unknown.map((isUnknown) => (isUnknown ? 1 : null)), backgroundColor: colour('shade') });
  chart.options.plugins.legend.labels.color = colour('muted');
  chart.update();
}

const plot = component(() => {
  /** @type {any} */
  let chart = null;
  /** @type {unknown[]} A chart is slow to draw, so that waits for new figures or another theme. */
  let drawn = [];
  return (/** @type {Plot} */ properties) => {
    const { title, lines, format, series, note } = properties;
    function show(/** @type {any} */ own) {
      const wanted = [series.time, document.documentElement.className];
      if (wanted.every((each, i) => each === drawn[i])) return;
      drawn = wanted;
      chart ??= createChart(own.dom, properties);
      showSeries(chart, properties);
    }
    const hasValues = lines.some(([key]) => series[key].some((value) => (format === duration ? value !== null : value > 0)));
    return card([h('h2', {}, title), h('span.muted', {}, note)], h('div.plot', {},
      h('canvas', { role: 'img', 'aria-label': title, oncreate: show, onupdate: show, onremove: () => chart?.destroy() }),
      !hasValues && !series.unknown.includes(true) && empty('Nothing in this period')));
  };
});

/** @type {Lines} */
const OUTCOMES = [['done', 'Done', 'good'], ['released', 'Released', 'warn'], ['failed', 'Failed', 'bad'], ['died', 'Died', 'other']];
/** @type {Lines} */
const LEVELS = [['ready', 'Ready', 'warn'], ['waiting_at_least', 'Ready, at least', 'warn', true], ['running', 'Running', 'info'], ['workers', 'Workers', 'muted']];
/** @param {string} name @returns {Lines} */
const percentiles = (name) => [[`${name}_p50`, 'Median', 'good'], [`${name}_p95`, '95th percentile', 'other']];

/** Throughput, wait and run time, and with `withDepth` the backlog. @param {any} figures @param {boolean} withDepth */
export function charts({ apps: [app], step_seconds: step }, withDepth) {
  /** @type {Record<string, any[]>} */
  const given = app.series;
  const series = { ...given, unknown: given.watched.map((isWatched) => !isWatched) };
  const depths = {
    ...given,
    ready: given.waiting.map((jobs, i) => (given.waiting_at_least[i] === null ? jobs : null)),
    unknown: given.waiting.map((jobs) => jobs === null),
  };
  const lacksDepth = given.waiting.some((jobs, i) => jobs === null && given.watched[i]);
  const each = step < 60 ? `${step} seconds` : step === 60 ? 'minute' : `${step / 60} minutes`;
  return h('div.charts', {},
    plot({ title: 'Jobs', type: 'bar', lines: OUTCOMES, format: count, series, step, note: `in each ${each}` }),
    withDepth && plot({ title: 'Backlog and workers', type: 'line', lines: LEVELS, format: count, series: depths, step, note: lacksDepth ? 'some unknown' : '' }),
    plot({ title: 'Run time', type: 'line', lines: percentiles('run'), format: duration, series, step, note: '' }),
    plot({ title: 'Wait', type: 'line', lines: percentiles('wait'), format: duration, series, step, note: app.wait_estimated ? 'partly estimated from queue depth' : '' }));
}
