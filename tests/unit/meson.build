unit_tests = executable('unit-tests',
  files(
    'balance_test.cpp',
    'base_test.cpp',
    'changes_test.cpp',
    'config_files_test.cpp',
    'config_keys_test.cpp',
    'lanes_test.cpp',
    'limits_test.cpp',
    'machine_test.cpp',
    'promises.cpp',
    'simulation_test.cpp',
    'world.cpp',
  ),
  dependencies: core,
  link_with: doctest_main,
  override_options: test_options,
  build_by_default: false)
test('unit', unit_tests, timeout: 300)
