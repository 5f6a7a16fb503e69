sources += files(
  'connections.cpp',
  'dashboard.cpp',
  'master_channel.cpp',
  'read_only.cpp',
  'routes.cpp',
  'server.cpp',
)

if is_static
  libraries += dependency('libmicrohttpd', include_type: 'system', static: true)
else
  # Only the header: the server loads the library itself.
  cpp.has_header('microhttpd.h', required: true)
endif

assets = files(
  'assets/address.js',
  'assets/api.js',
  'assets/dom.js',
  'assets/format.js',
  'assets/frame.js',
  'assets/icon.svg',
  'assets/index.html',
  'assets/main.js',
  'assets/pointer.js',
  'assets/poll.js',
  'assets/sign-in.js',
  'assets/style.css',
  'assets/pages/all-apps.js',
  'assets/pages/batches.js',
  'assets/pages/classes.js',
  'assets/pages/failed-job.js',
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
  'assets/pages/workers.js',
  'assets/parts/actions.js',
  'assets/parts/charts.js',
  'assets/parts/elements.js',
  'assets/parts/filters.js',
  'assets/parts/holds.js',
  'assets/parts/lists.js',
  'assets/parts/notices.js',
  'assets/parts/queue-table.js',
  'assets/parts/table.js',
  'assets/parts/tiles.js',
  'assets/parts/toasts.js',
)
sources += custom_target('assets', input: assets + files(get_option('chart_js'), get_option('mithril_js')),
  output: 'assets.cpp', capture: true,
  command: [embed, '--below', 'assets', 'web/routes.hpp', 'drover::web::assets', '@INPUT@'])
