sources += files(
  'master.cpp',
  'snapshot.cpp',
  'commands/dispatcher.cpp',
  'commands/programs.cpp',
  'commands/status.cpp',
  'commands/targets.cpp',
  'upgrade/handover.cpp',
  'upgrade/upgrade.cpp',
)
