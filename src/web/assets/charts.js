import { card, empty, h } from './dom.js';
import { count, duration } from './format.js';

/** @typedef {[key: string, label: string, colour: string][]} Lines */

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** @param {string} title @param {'bar' | 'line'} type @param {Lines} lines @param {(value: any) => string} format */
function plot(title, type, lines, format) {
  const canvas = h('canvas', { role: 'img', ariaLabel: title });
  const nothing = empty('Nothing in this period');
  const unit = h('span.muted');
  const stacked = type === 'bar';
  const text = { color: () => colour('muted') };
  const chart = new (/** @type {any} */ (window).Chart)(canvas, {
    type,
    data: { datasets: lines.map(([, label]) => ({ label, borderWidth: stacked ? 0 : 2, cubicInterpolationMode: 'monotone' })) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: 'index', intersect: false },
      elements: { point: { radius: format === duration ? 1.5 : 0 } },
      scales: {
        x: { stacked, grid: { display: false, drawBorder: false }, ticks: { ...text, maxTicksLimit: 5, maxRotation: 0, autoSkipPadding: 20 } },
        y: {
          stacked,
          beginAtZero: true,
          grid: { color: () => colour('line'), drawBorder: false },
          ticks: { ...text, maxTicksLimit: 5, callback: (/** @type {number} */ value) => format(value), precision: format === count ? 0 : undefined },
        },
      },
      plugins: {
        legend: { align: 'end', labels: { usePointStyle: true, boxWidth: 7, boxHeight: 7 } },
        tooltip: { callbacks: { label: (/** @type {any} */ item) => `${item.dataset.label}: ${format(item.raw)}` } },
      },
    },
  });

  /** @param {any} series @param {number} step @param {string} note */
  function show(series, step, note) {
    const timeStyle = step < 60 ? 'medium' : 'short';
    chart.data.labels = series.time.map((/** @type {number} */ at) => new Date(at * 1000).toLocaleTimeString('en-GB', { timeStyle }));
    lines.forEach(([key, , name], i) => {
      Object.assign(chart.data.datasets[i], { data: series[key], borderColor: colour(name), backgroundColor: colour(name) });
    });
    chart.options.plugins.legend.labels.color = colour('muted');
    unit.textContent = note;
    nothing.hidden = lines.some(([key]) => series[key].some((/** @type {number} */ value) => (format === duration ? value !== null : value > 0)));
    chart.update();
  }
  return { node: card([h('h2', {}, title), unit], h('div.plot', {}, canvas, nothing)), show, destroy: () => chart.destroy() };
}

/** Throughput, wait and run time, and with `withDepth` the backlog. @param {boolean} withDepth */
export function charts(withDepth) {
  const jobs = plot('Jobs', 'bar', [['done', 'Done', 'good'], ['released', 'Released', 'warn'], ['failed', 'Failed', 'bad'], ['died', 'Died', 'other']], count);
  const depth = withDepth
    ? plot('Backlog and workers', 'line', [['waiting', 'Ready', 'warn'], ['running', 'Running', 'info'], ['workers', 'Workers', 'muted']], count)
    : null;
  const wait = plot('Wait', 'line', [['wait_p50', 'Median', 'good'], ['wait_p95', '95th percentile', 'other']], duration);
  const run = plot('Run time', 'line', [['run_p50', 'Median', 'good'], ['run_p95', '95th percentile', 'other']], duration);
  return {
    node: h('div.charts', {}, jobs.node, depth?.node, run.node, wait.node),
    /** @param {any} figures */
    show({ apps: [app], step_seconds: step }) {
      jobs.show(app.series, step, `in each ${step < 60 ? `${step} seconds` : step === 60 ? 'minute' : `${step / 60} minutes`}`);
      depth?.show(app.series, step, '');
      wait.show(app.series, step, app.wait_estimated ? 'partly estimated from queue depth' : '');
      run.show(app.series, step, '');
    },
    leave: () => [jobs, depth, wait, run].forEach((each) => each?.destroy()),
  };
}
