/* Expands one section beside the main thread, with which it shares nothing until the end. */
#include "expansion.h"

#include "decompress.h"
#include "tpprof/base/mem.h"
#include "tpprof/base/thread.h"

/* A smaller section is expanded sooner than a thread starts. */
#define PACKED_SIZE_FOR_THREAD (32 * KIB)

struct expansion {
	struct outbuf packed, expanded;
	size_t limit;
	bool is_sound;

	pthread_t thread;
	bool has_thread;
};

static void *expand(void *argument)
{
	struct expansion *expansion = argument;

	expansion->is_sound = decompress_section(expansion->packed.data, expansion->packed.size,
						 expansion->limit, &expansion->expanded);
	out_release(&expansion->packed);
	return NULL;
}

struct expansion *expansion_start(const void *packed, size_t size, size_t limit)
{
	struct expansion *expansion = mem_new(struct expansion);

	out_bytes(&expansion->packed, packed, size);
	expansion->limit = limit;
	expansion->has_thread = size >= PACKED_SIZE_FOR_THREAD &&
				!thread_start(&expansion->thread, expand, expansion);
	if (!expansion->has_thread)
		expand(expansion);
	return expansion;
}

const struct outbuf *expansion_finish(struct expansion *expansion)
{
	if (expansion->has_thread)
		pthread_join(expansion->thread, NULL);
	expansion->has_thread = false;
	return expansion->is_sound ? &expansion->expanded : NULL;
}

void expansion_free(struct expansion *expansion)
{
	expansion_finish(expansion);
	out_release(&expansion->expanded);
	free(expansion);
}
