sources += files(
  'failed_jobs.cpp',
)
