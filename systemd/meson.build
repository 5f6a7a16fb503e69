places = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'sysconfdir': get_option('prefix') / get_option('sysconfdir'),
}
foreach unit : ['drover.service', 'drover@.service']
  configure_file(input: unit + '.in', output: unit, configuration: places, install_dir: 'lib/systemd/system')
endforeach
