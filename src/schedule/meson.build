sources += files(
  'fleet_minutes.cpp',
  'handover.cpp',
  'mutex_freer.cpp',
  'run_starter.cpp',
  'run_watcher.cpp',
  'schedule_file.cpp',
  'scheduler.cpp',
  'view.cpp',
)
