unit_tests = executable('unit-tests',
  files(),
  dependencies: [core, doctest],
  link_with: doctest_main)
test('unit', unit_tests, timeout: 300)
