/* Allocation that cannot fail, and the growth of vectors. */
#include "tpprof/base/mem.h"

#include <stdio.h>

#include "tpprof/base/vec.h"

__attribute__((weak)) _Noreturn void out_of_memory(void)
{
	abort();
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *mem_alloc(size_t size)
{
	return checked(malloc(MAX(size, 1)));
}

void *mem_array(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *mem_resize(void *memory, size_t count, size_t size)
{
	return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

void *mem_dup(const void *memory, size_t size)
{
	void *copy = mem_alloc(size);

	return size ? memcpy(copy, memory, size) : copy;
}

char *mem_strdup(const char *text)
{
	return text ? checked(strdup(text)) : NULL;
}

char *mem_strndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *mem_vprintf(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return text;
}

char *mem_printf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	text = mem_vprintf(format, arguments);
	va_end(arguments);
	return text;
}

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	*capacity = MAX(MAX(wanted, 4), *capacity * 2);
	return mem_resize(items, *capacity, item_size);
}
