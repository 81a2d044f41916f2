# The tests must notice each safeguard that is taken out of the slowing of bulk work, or of the search for causes.
use strict;
use warnings FATAL => 'all';

use BulkIO::Mutants qw(run_mutants);
use Test::More;

my $rules = 'src/bulk/exemptions.c';
my $clients = 'src/pace/clients.c';
my $exemptions = 'unpatched/bulk_exemptions 18';
my $vacuum = 'unpatched/bulk_vacuum 18';

# name => [file, text, replacement, ..., test and version, the first check in it that must fail]
run_mutants(
	'no look for waiters' => [ $rules, 'if (locks_have_waiter())', 'if (false)', $exemptions, 'with a waiter for a row' ],
	'no look for waiters on the virtual transaction' =>
	  [ 'src/server/locks.c', 'return is_our_virtual_transaction(&tag);', 'return is_our_virtual_transaction(&tag) && false;', $exemptions, 'its transaction to end' ],
	'no look for exclusive locks' => [ $rules, '&& holds_exclusive_lock())', '&& holds_exclusive_lock() && false)', $exemptions, 'ACCESS EXCLUSIVE' ],
	'no look at statement_timeout' => [ $rules, 'if (get_timeout_active(STATEMENT_TIMEOUT))', 'if (false)', $exemptions, 'statement_timeout' ],
	'no look at transaction_timeout' => [ $rules, 'if (transaction_timeout_is_active())', 'if (false)', $exemptions, 'transaction_timeout' ],
	'a sleep despite an exemption' => [ 'src/bulk/rest.c', 'while (work->exemption == NULL)', 'while (true)', $exemptions, 'it does not sleep' ],
	'a timer that never backs off' => [ 'src/bulk/rest.c', 'Min(2 * slice, LONG_SLICE_MS)', 'slice', 'unpatched/bulk_sleeps 18', 'keeps its patience' ],
	'a timer that never stops' => [ 'src/bulk/rest.c', '(slice < LONG_SLICE_MS ||', '(true ||', 'unpatched/bulk_sleeps 18', 'falls silent' ],
	'a timer that stops in any wait' => [ 'src/server/safe_point.c', 'found_wait = event != 0;', 'found_wait = false;', 'unpatched/bulk_sleeps 18', 'keeps its timer' ],
	'bulk work that counts as a client' =>
	  [ $clients, '!own->is_bulk && bulk_statement != GetCurrentStatementStartTimestamp() && !is_never_client();', 'true;', $exemptions, 'beside other bulk work alone' ],
	'small COPYs that count as clients' => [ 'src/bulk/work.c', 'clients_stay_away(true);', 'clients_stay_away(false);', $exemptions, 'beside small COPYs alone' ],
	'no look at wraparound' => [ $rules, 'if (vacuum_must_prevent_wraparound())', 'if (false)', $vacuum, 'wraparound' ],
	'no look at the free workers' => [ $rules, '&& vacuum_workers_are_all_busy())', '&& false)', $vacuum, 'no worker is free' ],
	'workers that have gone count as busy' =>
	  [ 'src/server/compat.h', 'process->procLatch.owner_pid', 'process->pid', 'unpatched/bulk_kinds 16', 'autovacuum is slowed' ],
	'no look at the dead rows' => [ $rules, 'if (visits_table_falls_behind(work->relid))', 'if (false)', $vacuum, 'gains dead rows' ],
	'an interrupt that keeps vacuum awake' => [ 'src/server/safe_point.c', 'if (vacuum_nap_time() == 0 ||', 'if (true ||', $vacuum, 'takes its naps' ],
	'a suspect that is blamed for too little' =>
	  [ 'src/stalls/cause.c', '#define LEAST_SHARE 0.75', '#define LEAST_SHARE 0', 'unpatched/stalls 18', 'nobody is blamed' ],
	"an earlier fsync that is taken for the kernel's writeback" =>
	  [ 'src/stalls/evidence.c', '!had_fsync && has_fsync_between(before, after)', '!had_fsync && has_fsync_between(before, after) && false', 'unpatched/stalls 18', 'an earlier checkpoint' ],
	'a stall that becomes the baseline' =>
	  [ 'src/stalls/recorder.c', 'HIGHEST_FIRST_BASELINE_MS 10', 'HIGHEST_FIRST_BASELINE_MS 1e9', 'unpatched/stalls 18', 'not taken for the baseline' ],
);

done_testing();
