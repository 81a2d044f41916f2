/*
 * checksum.h
 *	  PageSetChecksumInplace(), faster.
 */
#ifndef BULK_IO_CHECKSUM_H
#define BULK_IO_CHECKSUM_H

#include "storage/bufpage.h"

extern void set_page_checksum(Page page, BlockNumber block);

#endif							/* BULK_IO_CHECKSUM_H */
