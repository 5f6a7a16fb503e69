sources += files(
  'master.cpp',
  'snapshot.cpp',
  'commands/dispatcher.cpp',
  'commands/programs.cpp',
  'commands/progress.cpp',
  'commands/show.cpp',
  'commands/targets.cpp',
  'upgrade/handover.cpp',
  'upgrade/upgrade.cpp',
)
