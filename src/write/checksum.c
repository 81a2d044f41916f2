/*
 * checksum.c
 *	  PageSetChecksumInplace(), faster.
 *
 * Servers are built for the oldest x86-64, which cannot multiply vectors of
 * 32-bit integers.  Core publishes its checksum code for others to include;
 * compiled for AVX2, that same code takes a fraction of the time.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "write/checksum.h"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__)
#define HAVE_AVX2_CHECKSUM
#pragma GCC push_options
#pragma GCC target("avx2")
#define pg_checksum_page checksum_page_avx2
static uint16 checksum_page_avx2(char *page, BlockNumber blkno);
#include "storage/checksum_impl.h"
#pragma GCC pop_options
#endif

void
set_page_checksum(Page page, BlockNumber block)
{
#ifdef HAVE_AVX2_CHECKSUM
	if (__builtin_cpu_supports("avx2") && DataChecksumsEnabled() && !PageIsNew(page))
	{
		((PageHeader) page)->pd_checksum = checksum_page_avx2(page, block);
		return;
	}
#endif
	PageSetChecksumInplace(page, block);
}
