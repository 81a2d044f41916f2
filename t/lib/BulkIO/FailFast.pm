# perl -MBulkIO::FailFast TEST ends the test at its first failed check.
package BulkIO::FailFast;

use strict;
use warnings FATAL => 'all';

use Test2::API qw(test2_add_callback_context_release);

# A check gives up its context once it has printed its result.
test2_add_callback_context_release(
	sub {
		my ($context) = @_;
		exit 1 if $context->hub->failed && ${^GLOBAL_PHASE} eq 'RUN';
	});

1;
