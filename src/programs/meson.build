sources += files(
  'supervisor.cpp',
)
