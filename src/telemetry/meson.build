sources += files(
  'metrics.cpp',
  'alerts/alert_monitor.cpp',
  'alerts/alert_sender.cpp',
  'log/log.cpp',
  'log/log_file.cpp',
  'log/log_format.cpp',
  'log/log_writer.cpp',
  'log/output_lines.cpp',
  'statistics/histogram.cpp',
  'statistics/statistics.cpp',
  'statistics/views.cpp',
)
