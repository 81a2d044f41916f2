/*
 * property.h
 *	  Seeded property tests of the pure code, run without a server.
 */
#ifndef BULK_IO_PROPERTY_H
#define BULK_IO_PROPERTY_H

#define REQUIRE(condition) \
	((condition) ? (void) 0 : ExceptionalCondition(#condition, __FILE__, __LINE__))

extern int	random_between(int low, int high);

/* Each checks one random case. */
extern void check_elevators(void);
extern void check_ceiling(void);
extern void check_histogram(void);
extern void check_readahead(void);
extern void check_controller(void);

#endif							/* BULK_IO_PROPERTY_H */
