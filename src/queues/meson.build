sources += files(
  'broker.cpp',
  'brokers.cpp',
  'handover.cpp',
  'tls_client.cpp',
  'probe/probe_client.cpp',
  'probe/probe_process.cpp',
  'redis/connection.cpp',
  'redis/depth.cpp',
  'redis/reservations.cpp',
  'redis/search.cpp',
  'redis/waiters.cpp',
)
