/*
 * buffer_tags.h
 *	  Between core's buffer tags and our names for pages.  For this folder only.
 */
#ifndef BULK_IO_BUFFER_TAGS_H
#define BULK_IO_BUFFER_TAGS_H

#include "server/pool.h"
#include "storage/buf_internals.h"

static inline PageName
name_of_tag(const BufferTag *tag)
{
#if PG_MAJORVERSION_NUM < 16
	PageName	name = {tag->rnode, tag->forkNum, tag->blockNum};
#else
	PageName	name = {BufTagGetRelFileLocator(tag), BufTagGetForkNum(tag), tag->blockNum};
#endif

	return name;
}

static inline BufferTag
tag_of_name(const PageName *name)
{
	BufferTag	tag;

#if PG_MAJORVERSION_NUM < 16
	INIT_BUFFERTAG(tag, name->locator, name->fork, name->block);
#else
	InitBufferTag(&tag, &name->locator, name->fork, name->block);
#endif
	return tag;
}

#endif							/* BULK_IO_BUFFER_TAGS_H */
