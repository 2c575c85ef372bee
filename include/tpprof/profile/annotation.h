/* A function's source file, with the weight of each of its lines. */
#pragma once

#include "tpprof/profile/slice.h"

struct line_weight {
	u32 line;
	u64 self, total;
};

/* Zero it, and then set @symfs if there is one. */
struct annotation {
	const char *symfs; /* or NULL */
	const char *file;  /* the one that most of the weight is in; NULL if no line is known */
	u32 first_line;    /* of the function, or 0 */
	VEC(struct line_weight) weights; /* by line */
	u64 total;
	u64 elsewhere; /* the part of @total that is in another file, or on no known line */

	char *text;
	VEC(const char *) lines; /* line 1 first; none if the file could not be read */
	struct error *problem;   /* what is missing or doubtful; or NULL */
};

/* @file under @symfs, which may be NULL, or else as it is. A descriptor, or minus an errno. */
int open_source(const char *symfs, const char *file);

/* The file is read only the first time, so this is cheap to repeat on a live profile. */
void annotation_update(struct annotation *annotation, const struct slice *slice, u32 function);
/* Fills in the text and the lines of ->file. An error may be only a doubt about them. */
MUST_CHECK struct error *annotation_read_source(struct annotation *annotation,
						const struct binary *binary);
void annotation_release(struct annotation *annotation);
/* NULL if the line has no weight. */
const struct line_weight *annotation_weight(const struct annotation *annotation, u32 line);
