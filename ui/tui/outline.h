/*
 * The lines of the functions, top-down and bottom-up views: rows that open into call trees. They
 * are never listed, only stepped through, so even with all expanded a key costs one screenful.
 */
#pragma once

#include "tpprof/base/map.h"
#include "tpprof/profile/rows.h"

struct line {
	size_t row;
	struct tree_node *node; /* NULL for the row's own line */
};

/* Ready when zeroed. */
struct outline {
	struct rows *rows; /* NULL where one tree is all there is */
	enum tree_direction direction;
	VEC(struct tree *) trees; /* by row; made when first opened */

	/* What was opened or closed, by names and not addresses, so that it outlasts the rows. */
	struct map folds;
	u64 fold_count;
	bool all_open;
};

/* A line, by names. Ready when zeroed. */
struct bookmark {
	u64 row_name;
	VEC(u32) functions; /* innermost node first */
};

/* Both take what they are given. */
void outline_set_rows(struct outline *outline, struct rows *rows, enum tree_direction direction);
void outline_set_tree(struct outline *outline, struct tree *tree, enum tree_direction direction);
/* Drops the rows and trees, and keeps the folds. */
void outline_clear(struct outline *outline);

struct tree *outline_tree(struct outline *outline, size_t row);
/* For a row's own line, the root of its tree. */
struct tree_node *outline_node(struct outline *outline, struct line line);

/* The outline must not be empty. */
struct line outline_first(struct outline *outline);
struct line outline_last(struct outline *outline);
/* These leave @line alone and give false where there is no such line. */
bool outline_next(struct outline *outline, struct line *line);
bool outline_previous(struct outline *outline, struct line *line);
bool outline_parent(struct outline *outline, struct line *line);

enum fold {
	FOLD_CLOSED,
	FOLD_OPEN,
	FOLD_ALL_CLOSED, /* with all that is under it */
	FOLD_ALL_OPEN,
};

/* Until told otherwise, an only child is open. */
bool outline_is_open(const struct outline *outline, struct line line);
void outline_fold(struct outline *outline, struct line line, enum fold fold);
void outline_fold_all(struct outline *outline, bool open);
/* Opens the way to @line. */
void outline_reveal(struct outline *outline, struct line line);

void outline_mark(const struct outline *outline, struct line line, struct bookmark *bookmark);
/* The marked line or the nearest above it in its tree. False if even its row is gone. */
bool outline_return(struct outline *outline, const struct bookmark *bookmark, struct line *line);

/* The same for a bare tree. */
void bookmark_node(struct bookmark *bookmark, const struct tree_node *node);
struct tree_node *bookmark_find(const struct bookmark *bookmark, struct tree *tree);
