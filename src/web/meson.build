sources += files(
  'connections.cpp',
  'dashboard.cpp',
  'master_channel.cpp',
  'read_only.cpp',
  'routes.cpp',
  'server.cpp',
)

# Only the header: the server loads the library itself.
cpp.has_header('microhttpd.h', required: true)
libraries += cpp.find_library('dl')

assets = files(
  'assets/api.js',
  'assets/charts.js',
  'assets/dom.js',
  'assets/filters.js',
  'assets/format.js',
  'assets/holds.js',
  'assets/icon.svg',
  'assets/index.html',
  'assets/main.js',
  'assets/style.css',
  'assets/pages/batches.js',
  'assets/pages/classes.js',
  'assets/pages/failed.js',
  'assets/pages/hosts.js',
  'assets/pages/job-changes.js',
  'assets/pages/job.js',
  'assets/pages/jobs.js',
  'assets/pages/overview.js',
  'assets/pages/queues.js',
  'assets/pages/recent.js',
  'assets/pages/schedule.js',
  'assets/pages/timeline.js',
)
sources += custom_target('assets', input: assets + files(get_option('chart_js')), output: 'assets.cpp', capture: true,
  command: [embed, '--below', 'assets', 'web/routes.hpp', 'drover::web::assets', '@INPUT@'])
