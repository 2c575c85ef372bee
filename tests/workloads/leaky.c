/* build: -O1 -g -fno-builtin */
/* Allocates in every way, and keeps known amounts. usage: leaky [wait] [maps] */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEPS __attribute__((noinline))
#define CHUNK 65536

static void *volatile kept;

KEEPS void keep_malloc(void)
{
	for (int i = 0; i < 10; i++)
		kept = malloc(100);
}

/* The allocator takes this from mmap(), which must not count a second time. */
KEEPS void keep_large(void)
{
	kept = malloc(1 << 20);
}

KEEPS void keep_calloc(void)
{
	kept = calloc(3, 7);
	kept = calloc(30, 700);
}

KEEPS void keep_realloc(void)
{
	kept = realloc(NULL, 10);
	kept = realloc(kept, 5000);
}

KEEPS void keep_aligned(void)
{
	void *block = NULL;

	if (!posix_memalign(&block, 256, 300))
		kept = block;
	kept = aligned_alloc(64, 640);
	kept = memalign(32, 33);
}

KEEPS void *keep_nothing(void *from_another_thread)
{
	free(from_another_thread);
	for (int i = 0; i < 50; i++) {
		kept = malloc(2000);
		memset(kept, 1, 2000);
		free(kept);
	}
	return NULL;
}

KEEPS void keep_mapping(void)
{
	char *memory =
		mmap(NULL, 4 * CHUNK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	munmap(memory + CHUNK, CHUNK);
}

int main(int argc, char **argv)
{
	void *early = malloc(77);
	pthread_t thread;
	char byte;

	if (argc > 1 && !strcmp(argv[1], "wait") && read(STDIN_FILENO, &byte, 1) < 0)
		return 1;
	free(early);
	keep_malloc();
	keep_large();
	keep_calloc();
	keep_realloc();
	keep_aligned();
	keep_nothing(NULL);
	if (strcmp(argv[argc - 1], "maps") != 0)
		return 0;
	keep_mapping();
	pthread_create(&thread, NULL, keep_nothing, malloc(123456));
	return pthread_join(thread, NULL);
}
