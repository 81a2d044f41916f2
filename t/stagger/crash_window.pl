# Crashes after changes in a page's window: between a staggered checkpoint's redo
# point and the marker of the page's slot.
use strict;
use warnings FATAL => 'all';

use BulkIO::Crash qw(PAGES run_cases extend shorten_to change file_of flush_wal references kinds_logged logged_change
  synced write_out survives_ok survives_tearing_ok reached_ok);
use BulkIO::Stagger qw(open_window close_window);
use Test::More;

sub tear_window_pages
{
	my ($node) = @_;

	change($node);
	open_window($node);
	my $inside = logged_change($node);
	close_window($node);
	synced($node);
	my $after = logged_change($node);
	write_out($node, 't');
	survives_ok($node);
	reached_ok($node, $inside, 'plain', 'the window has no images');
	reached_ok($node, $after, 'image, plain', 'they follow the marker');
	reached_ok($node, $node->{torn}, PAGES, 'every page was torn');
	return;
}

# The code rewinds pages in the window, by records of this kind.
sub rewinding
{
	my ($kind, $code) = @_;
	return sub {
		my ($node) = @_;

		change($node) if $kind eq 'init';
		open_window($node);
		my $rewind = kinds_logged($node, sub { $code->($node) });
		my $later = logged_change($node);
		close_window($node);
		survives_tearing_ok($node);
		like($rewind, qr/$kind/, "$node->{case}: pages were rewound");
		reached_ok($node, $later, 'plain', 'and then changed without images');
	};
}

run_cases(
	'update' => \&tear_window_pages,
	'wal_consistency_checking' => sub {
		my ($node) = @_;
		my $start = flush_wal($node);

		$node->reconfigure(wal_consistency_checking => 'all', wal_keep_size => '1GB');
		tear_window_pages($node);
		cmp_ok(
			$node->sql(
				"SELECT count(*) FROM pg_get_wal_block_info('$start', 'FFFFFFFF/0', false)
				WHERE block_fpi_length > 0 AND NOT 'APPLY' = ANY (block_fpi_info)"),
			'>=', PAGES, 'wal_consistency_checking: there were images to compare');
	},
	'image' => rewinding(image => sub { change($_[0]) }),
	'init' => rewinding(init => sub { extend($_[0], 200) }),
	'many rewound pages' => sub {
		my ($node) = @_;

		$node->configure(log_min_messages => 'debug1');
		rewinding(init => sub { extend($node, 6400) })->($node);
		my ($entries) = $node->log_content =~ /rewound pages were in (\d+) chunks/;
		ok($entries >= 100 && $entries < 150, "many rewound pages: 64 share an entry ($entries in all)");
	},
	'truncate and extend' => rewinding(
		init => sub {
			my ($node) = @_;
			shorten_to($node, 100);
			reached_ok($node, -s $node->data_dir . '/' . file_of($node, 't'), 100 * 8192, 'the file shrinks');
			extend($node, 200);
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
		open_window($node);
		$remove->('id = 1');
		close_window($node);
		synced($node, file_of($node, 'h_key'));
		my @overflow = references($node, 'h_key',
			sub { $remove->('id BETWEEN 501 AND 700 OR id BETWEEN 901 AND 1200') });
		my ($bucket) = references($node, 'h_key', sub { $remove->('id <= 100') });
		write_out($node, 'h_key');
		survives_ok($node, also => [ 'SELECT count(*) FROM h WHERE key = 1', 1400 ]);

		my %locks = map { ("$_->{type} $_->{kind}" => 1) } grep { $_->{block} == $bucket->{block} } @overflow;
		reached_ok(
			$node,
			join(', ', sort keys %locks),
			'DELETE plain, MOVE_PAGE_CONTENTS plain, SQUEEZE_PAGE plain',
			'three kinds of record lock the bucket');
		reached_ok($node, $bucket->{kind}, 'image', 'before its image');
	},

	# Redo points a range map page, which it has restored, at a page that it skips.
	'BRIN' => sub {
		my ($node) = @_;

		$node->sql('CREATE INDEX t_n ON t USING brin (n) WITH (pages_per_range = 4); CHECKPOINT');
		change($node);
		open_window($node);
		extend($node, 4);
		my @insert = references($node, 't_n', sub { $node->sql("SELECT brin_summarize_new_values('t_n')") });
		close_window($node);
		survives_tearing_ok($node, also => [ 'SELECT count(*) FROM t WHERE n = 0', 3 ]);
		reached_ok($node, "$insert[0]{type}: $insert[0]{kind}, $insert[1]{kind}",
			'INSERT: plain, image', 'only the range map had an image');
	});

done_testing();
