# meson setup build -Dpg_config=/path/to/pg_config && meson install -C build

project('bulk_io_elevator', 'c',
  version: '1.0',
  license: 'PostgreSQL',
  meson_version: '>= 0.61',
  default_options: ['buildtype=debugoptimized', 'b_lundef=false'])

pg_config = find_program(get_option('pg_config'))
pg = {}
foreach item : ['version', 'includedir-server', 'pkglibdir', 'sharedir']
  pg += {item: run_command(pg_config, '--' + item, check: true).stdout().strip()}
endforeach
if not pg['version'].startswith('PostgreSQL 18')
  error('bulk_io_elevator needs PostgreSQL 18, but @0@ is @1@; configure with -Dpg_config=/path/to/18/bin/pg_config, or get such a server with scripts/build-server'.format(
    pg_config.full_path(), pg['version']))
endif

cc = meson.get_compiler('c')
libaio = cc.find_library('aio', has_headers: ['libaio.h'], required: get_option('libaio'))

# PostgreSQL's headers rely on the first three, and its checksum loop on the rest.
c_args = ['-D_GNU_SOURCE', '-fno-strict-aliasing', '-fwrapv', '-funroll-loops', '-ftree-vectorize']
if libaio.found()
  c_args += '-DUSE_LIBAIO'
endif

shared_module('bulk_io_elevator',
  'bulk_io_elevator.c',
  'src/base/core.c',
  'src/base/settings.c',
  'src/base/waits.c',
  'src/elevator/fifo.c',
  'src/elevator/partitioned.c',
  'src/elevator/registry.c',
  'src/elevator/sorted.c',
  'src/elevator/tablespace_rr.c',
  'src/engine/aio_queue.c',
  'src/engine/engine.c',
  'src/engine/libaio.c',
  'src/engine/overlapped_sync.c',
  'src/engine/vectored.c',
  'src/readahead/adviser.c',
  'src/readahead/policy.c',
  'src/source/checkpoint.c',
  'src/source/cleaner.c',
  'src/source/controller.c',
  'src/source/flush.c',
  'src/source/request.c',
  'src/source/ring.c',
  'src/source/schedule.c',
  'src/sql/activity_views.c',
  'src/sql/flush_function.c',
  'src/sql/history_views.c',
  'src/sql/live_views.c',
  'src/sql/rows.c',
  'src/sql/status.c',
  'src/stats/activity.c',
  'src/stats/breakdown.c',
  'src/stats/cost.c',
  'src/stats/histogram.c',
  'src/stats/history.c',
  'src/stats/history_file.c',
  'src/stats/order_counter.c',
  'src/stats/progress.c',
  'src/stats/shares.c',
  'src/write/ceiling.c',
  'src/write/checksum.c',
  'src/write/pipeline.c',
  'src/write/scan.c',
  'src/write/writer.c',
  name_prefix: '',
  c_args: c_args + ['-isystem', pg['includedir-server']],
  include_directories: include_directories('src'),
  dependencies: [libaio, cc.find_library('m')],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: pg['pkglibdir'])

install_data('bulk_io_elevator.control', 'sql/bulk_io_elevator--1.0.sql',
  install_dir: pg['sharedir'] / 'extension')
install_data('src/elevator/bulk_io_elevator.h',
  install_dir: pg['includedir-server'] / 'extension' / 'bulk_io_elevator')
