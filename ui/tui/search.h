/* The text being searched for, and where it is in a call tree. */
#pragma once

#include "tpprof/profile/tree.h"

/* Part of a name in any letter case, or with * or ? a pattern for all of it. Ready when zeroed. */
struct search {
	char *text; /* NULL when there is no search */
	VEC(bool) marks;
};

void search_release(struct search *search);
/* The start and @length of the first match in @text, or NULL. */
const char *search_locate(const struct search *search, const char *text, size_t *length);
bool search_matches(const struct search *search, const char *text);
/* By function: whether its name matches. */
const bool *search_marks(struct search *search, const struct stacks *stacks);
bool search_has_function(struct search *search, const struct stacks *stacks);

/* A walk over the nodes under @top that are marked, depth first, as if all were expanded. */
struct tree_search {
	struct tree *tree;
	struct tree_node *top; /* never a result */
	const bool *marks;
};

/* Both give NULL past the end. From @top or NULL they give the first match, or the last. */
struct tree_node *tree_search_next(const struct tree_search *search, struct tree_node *from);
struct tree_node *tree_search_previous(const struct tree_search *search, struct tree_node *from);
