faults = shared_module('faults', 'faults.cpp',
  dependencies: [cpp.find_library('dl'), dependency('threads')],
  override_options: ['b_sanitize=none'],
  build_by_default: false)

paths = []
foreach name, path : {'SOURCE_ROOT': meson.project_source_root(), 'BUILD_ROOT': meson.project_build_root(),
                      'DROVER_BINARY': drover.full_path(), 'FAULTS_LIBRARY': faults.full_path()}
  paths += '-D@0@="@1@"'.format(name, path)
endforeach

e2e_tests = executable('e2e-tests',
  files(
    'alerts_test.cpp',
    'balancing_test.cpp',
    'chaos_test.cpp',
    'child.cpp',
    'commands_test.cpp',
    'compatibility_test.cpp',
    'completion_test.cpp',
    'crashes_test.cpp',
    'dashboard_test.cpp',
    'deploy_test.cpp',
    'drivers_test.cpp',
    'failed_test.cpp',
    'features_test.cpp',
    'fleet_test.cpp',
    'interface_test.cpp',
    'isolation_test.cpp',
    'logs_test.cpp',
    'patterns_test.cpp',
    'programs_test.cpp',
    'redis.cpp',
    'servers.cpp',
    'setup_test.cpp',
    'site.cpp',
    'surroundings_test.cpp',
    'systemd_test.cpp',
    'template_test.cpp',
    'upgrade_test.cpp',
    'workers_test.cpp',
  ),
  cpp_args: paths,
  dependencies: core,
  link_with: doctest_main,
  override_options: test_options,
  build_by_default: false)
