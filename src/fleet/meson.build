sources += files(
  'commands.cpp',
  'fleets.cpp',
  'handover.cpp',
  'member.cpp',
  'reports.cpp',
  'store.cpp',
  'summary.cpp',
)
