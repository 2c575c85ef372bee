/*
 * Variables that free what they own when they go out of scope, on every path out of a function:
 *
 *	AUTO_FREE char *name = mem_printf(...);
 *	AUTO(out_release) struct outbuf text = { 0 };
 *	AUTO_POINTER(rows_free) struct rows *rows = rows_new(...);
 *
 * Give such a variable its value where it is declared, and never jump past that with goto.
 */
#pragma once

#include <stdlib.h>

/* Calls @release with the variable's address. */
#define AUTO(release) __attribute__((cleanup(release)))

/* Calls @destroy with the pointer, unless that is NULL. Needs DEFINE_AUTO_POINTER(). */
#define AUTO_POINTER(destroy) AUTO(destroy##_at)
#define DEFINE_AUTO_POINTER(type, destroy)                                                         \
	static inline void destroy##_at(type **pointer)                                            \
	{                                                                                          \
		if (*pointer)                                                                      \
			destroy(*pointer);                                                         \
	}

/* For a pointer from malloc(), and for a VEC, whose first member is such a pointer. */
#define AUTO_FREE AUTO(free_at)

static inline void free_at(void *variable)
{
	void *pointer;

	__builtin_memcpy(&pointer, variable, sizeof(pointer));
	free(pointer);
}
