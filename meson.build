project('drover', 'cpp',
  version: '0.2.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'warning_level=2', 'sysconfdir=/etc',
    # The master mostly waits, and its own code is most of its memory. This also builds in half the time of -O3.
    'optimization=s', 'debug=false',
    # Most of a build's time goes on library headers, so sources are compiled in a few large parts.
    'unity=on', 'unity_size=30'])

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wshadow', '-Wconversion', '-Wno-missing-field-initializers', language: 'cpp')
add_project_arguments('-ffunction-sections', '-fdata-sections', language: 'cpp')
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')
add_project_arguments('-DDROVER_VERSION="@0@"'.format(meson.project_version()), language: 'cpp')

is_static = get_option('static')
libraries = [dependency('threads')]
foreach name : [is_static ? 'libuv-static' : 'libuv', 'yaml-cpp', 'hiredis', 'nlohmann_json', 'sqlite3', 'libutf8proc']
  libraries += dependency(name, include_type: 'system', static: is_static)
endforeach
fmt = dependency('fmt', include_type: 'system')
if is_static
  # Debian has no static fmt.
  libraries += fmt.partial_dependency(compile_args: true)
  add_project_arguments('-DDROVER_STATIC', '-DFMT_HEADER_ONLY', '-fPIE', language: 'cpp')
  # The linker warns that lookups of users and hosts load shared libraries. src/os/linking turns that off.
  # Do not silence it with --no-warnings: ld 2.40 then also succeeds with undefined functions.
  add_project_link_arguments('-static-pie', language: 'cpp')
else
  libraries += fmt
endif

subdir('src')
subdir('systemd')
subdir('packaging')
install_data('config/drover.example.yaml', install_dir: get_option('sysconfdir') / 'drover')
install_data('config/drover.schema.json', 'config/grafana-dashboard.json', 'config/prometheus-rules.yaml',
  install_dir: get_option('datadir') / 'drover')
install_subdir('docs', strip_directory: true, install_dir: get_option('datadir') / 'doc/drover')
# Beside the other pages, its links need no folder.
configure_file(input: 'CHANGELOG.md', output: 'CHANGELOG.md', capture: true, command: ['sed', 's|](docs/|](|g', '@INPUT@'],
  install_dir: get_option('datadir') / 'doc/drover')
if get_option('tests')
  subdir('tests')
endif
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
