/* Reading the small files and directories of /sys and /proc. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "state.h"
#include "tpprof/base/file.h"

#define ATTRIBUTE_SIZE_MAX (16 * MIB)

static char *trimmed_copy(const char *text, size_t length)
{
	while (length && isspace((u8)text[length - 1]))
		length--;
	for (; length && isspace((u8)*text); length--)
		text++;
	return mem_strndup(text, length);
}

char *read_attribute(const char *format, ...)
{
	char *path, *text = NULL, *value = NULL;
	va_list arguments;
	size_t size = 0;
	int fd;

	va_start(arguments, format);
	path = mem_vprintf(format, arguments);
	va_end(arguments);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	free(path);
	if (fd < 0)
		return NULL;
	error_free(read_fd(fd, ATTRIBUTE_SIZE_MAX, &text, &size));
	close(fd);
	if (text)
		value = trimmed_copy(text, size);
	free(text);
	return value;
}

char *find_attribute(const char *text, const char *key)
{
	while (text && *text) {
		const char *end = strchrnul(text, '\n'), *rest = skip_prefix(text, key);

		if (rest)
			rest += strspn(rest, " \t");
		if (rest && *rest == ':')
			return trimmed_copy(rest + 1, (size_t)(end - rest - 1));
		text = end + !!*end;
	}
	return NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int list_directory(int parent, const char *path, bool only_directories, struct words *names)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	size_t first = names->count;
	struct dirent *entry;
	DIR *directory;

	if (fd < 0)
		return -errno;
	directory = fdopendir(fd);
	if (!directory)
		out_of_memory();
	while ((entry = readdir(directory)))
		if (entry->d_name[0] != '.' && !(only_directories && entry->d_type == DT_REG))
			words_add(names, entry->d_name);
	closedir(directory);
	if (names->count > first)
		qsort(names->items + first, names->count - first, sizeof(char *), compare_names);
	return 0;
}
