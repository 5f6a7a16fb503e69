sources += files(
  'failed_jobs.cpp',
  'filter.cpp',
)
