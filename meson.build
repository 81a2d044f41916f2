# meson setup build -Dpg_config=/path/to/pg_config && meson install -C build && meson test -C build

project('bulk_io_elevator', 'c',
  version: run_command('sed', '-n', '/^default_version/s/[^0-9.]//gp', files('bulk_io_elevator.control'), check: true).stdout().strip(),
  license: 'PostgreSQL',
  meson_version: '>= 0.62',
  default_options: ['buildtype=debugoptimized', 'b_lundef=false'])

pg_config = find_program(get_option('pg_config'))
pg = {}
foreach item : ['version', 'includedir-server', 'pkglibdir', 'sharedir']
  pg += {item: run_command(pg_config, '--' + item, check: true).stdout().strip()}
endforeach
if pg['version'].split()[1].substring(0, 2) not in ['15', '16', '17', '18']
  error('bulk_io_elevator needs PostgreSQL 15 to 18, but @0@ is @1@; configure with -Dpg_config=/path/to/bin/pg_config, or get such a server with scripts/install-server'.format(
    pg_config.full_path(), pg['version']))
endif

cc = meson.get_compiler('c')
libaio = cc.find_library('aio', has_headers: ['libaio.h'], required: get_option('libaio'))

# PostgreSQL's headers rely on the first three, and its checksum loop on the rest.
c_args = ['-D_GNU_SOURCE', '-fno-strict-aliasing', '-fwrapv', '-funroll-loops', '-ftree-vectorize']
c_args += '-DBULK_IO_VERSION="@0@"'.format(meson.project_version())
if libaio.found()
  c_args += '-DUSE_LIBAIO'
endif

# The Makefile's patterns.  After adding a file, run "meson setup --reconfigure".
found = {}
foreach kind, pattern : {'sources': 'bulk_io_elevator.c src/*/*.c', 'scripts': 'sql/bulk_io_elevator--*.sql'}
  listing = run_command('sh', '-c', 'cd "$MESON_SOURCE_ROOT" && ls ' + pattern, check: true)
  found += {kind: listing.stdout().split()}
endforeach

shared_module('bulk_io_elevator',
  found['sources'],
  name_prefix: '',
  c_args: c_args + ['-isystem', pg['includedir-server']],
  include_directories: include_directories('src'),
  dependencies: [libaio, cc.find_library('m'), cc.find_library('rt')],
  link_args: '-Wl,--version-script=' + meson.project_source_root() / 'src/server/exports.map',
  install: true,
  install_dir: pg['pkglibdir'])

install_data('bulk_io_elevator.control', found['scripts'],
  install_dir: pg['sharedir'] / 'extension')
install_data('src/elevator/bulk_io_elevator.h',
  install_dir: pg['includedir-server'] / 'extension' / 'bulk_io_elevator')

# Like "make installcheck": on the running server, after installing.
test('installcheck', find_program('scripts/installcheck'),
  args: pg_config.full_path(), timeout: 600, verbose: true)
