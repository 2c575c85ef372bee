/* Checks of the options of export and diff. */
#include "cmd/export_options.h"

#include <strings.h>

struct error *check_frame_limit(u64 limit)
{
	if (limit != 1)
		return NULL;
	return error_remedy(error_usage("--limit 1 leaves no room for a flame graph"),
			    "give 2 or more, or 0 for no limit");
}

bool has_extension(const char *path, const char *extension)
{
	return path && strlen(path) >= strlen(extension) &&
	       !strcasecmp(path + strlen(path) - strlen(extension), extension);
}
