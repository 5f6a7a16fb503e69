parser_sources += files(
  'files.cpp',
  'users.cpp',
  'linking/static_build.cpp',
  'paths/path_walk.cpp',
  'paths/path_writers.cpp',
  'processes/spawn.cpp',
  'sockets/tcp.cpp',
)

sources += files(
  'loop.cpp',
  'machine.cpp',
  'notify.cpp',
  'random.cpp',
  'ticker.cpp',
  'paths/guarded_directory.cpp',
  'paths/state_files.cpp',
  'processes/cgroup.cpp',
  'processes/child.cpp',
  'processes/output_reader.cpp',
  'processes/process.cpp',
  'processes/reaper.cpp',
  'processes/waiting.cpp',
  'sockets/lookup.cpp',
  'sockets/stream.cpp',
  'sockets/tls.cpp',
  'sockets/unix_socket.cpp',
)

openssl = dependency('openssl', version: '>=3', include_type: 'system', static: is_static)
# Other builds need only the header, and load the library once a connection needs it.
libraries += is_static ? openssl : openssl.partial_dependency(compile_args: true)
libraries += cpp.find_library('dl')
