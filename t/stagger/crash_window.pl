# Crashes after changes in a page's window: between a staggered checkpoint's redo
# point and the marker of the page's slot.
use strict;
use warnings FATAL => 'all';

use BulkIO::CrashCluster;
use Test::More;

use constant PAGES => BulkIO::CrashCluster::PAGES;

sub tear_window_pages
{
	my ($node) = @_;

	$node->change;
	$node->open_window;
	my $inside = $node->logged_change;
	$node->close_window;
	$node->synced;
	my $after = $node->logged_change;
	$node->write_out('t');
	$node->survives_ok;
	$node->reached_ok($inside, 'plain', 'the window has no images');
	$node->reached_ok($after, 'image, plain', 'they follow the marker');
	$node->reached_ok($node->{torn}, PAGES, 'every page was torn');
	return;
}

# The code rewinds pages in the window, by records of this kind.
sub rewinding
{
	my ($kind, $code) = @_;
	return sub {
		my ($node) = @_;

		$node->change if $kind eq 'init';
		$node->open_window;
		my $rewind = $node->kinds_logged(sub { $code->($node) });
		my $later = $node->logged_change;
		$node->close_window;
		$node->survives_tearing_ok;
		like($rewind, qr/$kind/, "$node->{case}: pages were rewound");
		$node->reached_ok($later, 'plain', 'and then changed without images');
	};
}

BulkIO::CrashCluster->run_cases(
	'update' => \&tear_window_pages,
	'wal_consistency_checking' => sub {
		my ($node) = @_;
		my $start = $node->flush_wal;

		$node->reconfigure(wal_consistency_checking => 'all', wal_keep_size => '1GB');
		tear_window_pages($node);
		cmp_ok(
			$node->sql(
				"SELECT count(*) FROM pg_get_wal_block_info('$start', 'FFFFFFFF/0', false)
				WHERE block_fpi_length > 0 AND NOT 'APPLY' = ANY (block_fpi_info)"),
			'>=', PAGES, 'wal_consistency_checking: there were images to compare');
	},
	'image' => rewinding(image => sub { $_[0]->change }),
	'init' => rewinding(init => sub { $_[0]->extend(200) }),
	'many rewound pages' => sub {
		my ($node) = @_;

		$node->configure(log_min_messages => 'debug1');
		rewinding(init => sub { $node->extend(6400) })->($node);
		my ($entries) = $node->log_content =~ /rewound pages were in (\d+) chunks/;
		ok($entries >= 100 && $entries < 150, "many rewound pages: 64 share an entry ($entries in all)");
	},
	'truncate and extend' => rewinding(
		init => sub {
			my ($node) = @_;
			$node->shorten_to(100);
			$node->reached_ok(-s $node->data_dir . '/' . $node->file_of('t'), 100 * 8192, 'the file shrinks');
			$node->extend(200);
		}),
	'SET TABLESPACE' => rewinding(
		image => sub {
			my ($node) = @_;
			$node->create_tablespace('other');
			$node->sql('ALTER TABLE t SET TABLESPACE other');
		}),

	# Its records name the bucket's first page only to lock it, so with no image.
	'hash' => sub {
		my ($node) = @_;
		my $remove = sub { $node->sql("DELETE FROM h WHERE $_[0]; VACUUM (INDEX_CLEANUP on) h") };

		$node->sql(
			'CREATE TABLE h AS SELECT g AS id, 1 AS key FROM generate_series(1, 2000) g;
			CREATE INDEX h_key ON h USING hash (key)');
		$node->open_window;
		$remove->('id = 1');
		$node->close_window;
		$node->synced($node->file_of('h_key'));
		my @overflow = $node->references('h_key',
			sub { $remove->('id BETWEEN 501 AND 700 OR id BETWEEN 901 AND 1200') });
		my ($bucket) = $node->references('h_key', sub { $remove->('id <= 100') });
		$node->write_out('h_key');
		$node->survives_ok(also => [ 'SELECT count(*) FROM h WHERE key = 1', 1400 ]);

		my %locks = map { ("$_->{type} $_->{kind}" => 1) } grep { $_->{block} == $bucket->{block} } @overflow;
		$node->reached_ok(
			join(', ', sort keys %locks),
			'DELETE plain, MOVE_PAGE_CONTENTS plain, SQUEEZE_PAGE plain',
			'three kinds of record lock the bucket');
		$node->reached_ok($bucket->{kind}, 'image', 'before its image');
	},

	# Redo points a range map page, which it has restored, at a page that it skips.
	'BRIN' => sub {
		my ($node) = @_;

		$node->sql('CREATE INDEX t_n ON t USING brin (n) WITH (pages_per_range = 4); CHECKPOINT');
		$node->change;
		$node->open_window;
		$node->extend(4);
		my @insert = $node->references('t_n', sub { $node->sql("SELECT brin_summarize_new_values('t_n')") });
		$node->close_window;
		$node->survives_tearing_ok(also => [ 'SELECT count(*) FROM t WHERE n = 0', 3 ]);
		$node->reached_ok("$insert[0]{type}: $insert[0]{kind}, $insert[1]{kind}",
			'INSERT: plain, image', 'only the range map had an image');
	});

done_testing();
