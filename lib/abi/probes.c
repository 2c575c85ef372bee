/* The functions that --heap probes. */
#include "tpprof/abi/probes.h"

#include <string.h>

/* In order of preference, where one function has several names. */
static const struct heap_function heap_functions[] = {
	{ "malloc", HEAP_ALLOCATES, 0 },
	{ "calloc", HEAP_ALLOCATES_ARRAY, 1 },
	{ "realloc", HEAP_REALLOCATES, 1 },
	{ "memalign", HEAP_ALLOCATES, 1 },
	{ "aligned_alloc", HEAP_ALLOCATES, 1 },
	{ "posix_memalign", HEAP_ALLOCATES_THROUGH, 2 },
	{ HEAP_STORE_NAME, HEAP_STORES, 0 },
	{ "valloc", HEAP_ALLOCATES, 0 },
	{ "pvalloc", HEAP_ALLOCATES, 0 },
	{ "free", HEAP_FREES, 0 },
	{ "operator new", HEAP_ALLOCATES, 0 },
	{ "operator new[]", HEAP_ALLOCATES, 0 },
	{ "operator delete", HEAP_FREES, 0 },
	{ "operator delete[]", HEAP_FREES, 0 },
	{ "mmap", HEAP_MAPS, 1 },
	{ "mremap", HEAP_REMAPS, 2 },
	{ "munmap", HEAP_UNMAPS, 0 },
	{ 0 },
};

const struct heap_function *heap_function_named(const char *name)
{
	for (const struct heap_function *at = heap_functions; name && at->name; at++)
		if (!strcmp(at->name, name))
			return at;
	return NULL;
}
