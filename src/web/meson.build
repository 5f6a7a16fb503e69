sources += files(
  'dashboard.cpp',
  'master_channel.cpp',
  'routes.cpp',
  'server.cpp',
)

# Only the header: the server loads the library itself.
cpp.has_header('microhttpd.h', required: true)
libraries += cpp.find_library('dl')

assets = files(
  'assets/api.js',
  'assets/batches.js',
  'assets/charts.js',
  'assets/classes.js',
  'assets/dom.js',
  'assets/failed.js',
  'assets/filters.js',
  'assets/format.js',
  'assets/holds.js',
  'assets/hosts.js',
  'assets/icon.svg',
  'assets/index.html',
  'assets/job-changes.js',
  'assets/job.js',
  'assets/jobs.js',
  'assets/main.js',
  'assets/overview.js',
  'assets/queues.js',
  'assets/recent.js',
  'assets/schedule.js',
  'assets/style.css',
  'assets/timeline.js',
)
sources += custom_target('assets', input: assets + files(get_option('chart_js')), output: 'assets.cpp', capture: true,
  command: [embed, 'web/routes.hpp', 'drover::web::assets', '@INPUT@'])
