/* --heap: the allocator's functions, in each of the target's files that has a malloc(). */
#include "placing.h"

struct allocator_search {
	VEC(struct found {
		const struct heap_function *function;
		u64 address;
	}) found;
	bool has_malloc;
};

static void test_symbol(void *context, const struct function_symbol *symbol)
{
	const struct heap_function *function = heap_function_named(symbol->name);
	struct allocator_search *search = context;

	/* Placement new and delete are given their memory, and only that mangles with a void *. */
	if (strchr(symbol->linker_name, '.') || ends_with(symbol->linker_name, "mPv") ||
	    ends_with(symbol->linker_name, "PvS_"))
		return;
	if (function)
		vec_push(&search->found, (struct found){ function, symbol->address });
	search->has_malloc |= !strcmp(symbol->name, "malloc");
}

static int by_function(const void *left, const void *right)
{
	return COMPARE(((const struct found *)left)->function,
		       ((const struct found *)right)->function);
}

/* posix_memalign() returns its block through a pointer, so its stores are probed as well. */
static void add_stores(struct placing *placing, const struct request *request,
		       const struct user_function *function)
{
	vec_for_each(store, &function->sites.stores) {
		AUTO_FREE char *place = file_place(function->file, store->address);
		AUTO(out_release) struct outbuf site = { 0 };

		out_str(&site, place);
		add_store_fields(&site, store);
		words_add_once(
			&definition_named(placing, request, HEAP_STORE_NAME, PROBE_EXIT)->sites,
			out_cstr(&site));
	}
}

static struct error *add_allocator(struct placing *placing, const struct request *request,
				   struct probe_file *file, struct allocator_search *search)
{
	vec_sort(&search->found, by_function);
	vec_for_each(found, &search->found) {
		const struct heap_function *kind = found->function;
		struct user_function function = { file, found->address, .is_untyped = true,
						  .is_only_entered = !heap_allocates(kind) };
		size_t before = placing->functions.count;
		struct error *error = add_function(placing, request, kind->name, function, true);

		if (error)
			return error_context(error, "--heap cannot probe %s in %s", kind->name,
					     binary_short_name(file->binary));
		if (kind->action == HEAP_ALLOCATES_THROUGH && placing->functions.count > before)
			add_stores(placing, request, &vec_last(&placing->functions));
	}
	return NULL;
}

struct error *add_heap_functions(struct placing *placing, const struct request *request)
{
	AUTO_FREE struct file_list files = { 0 };
	struct error *error = open_disassembler(placing);
	bool is_named = strcmp(request->pattern, HEAP_OF_TARGET) != 0, has_malloc = false;

	vec_for_each(file, target_programs(placing))
		vec_push(&files, *file);
	vec_for_each(file, target_libraries(placing))
		vec_push(&files, *file);
	if (is_named)
		error = error ?: find_with_libraries(placing, request->pattern, &files);
	vec_for_each(file, &files) {
		struct allocator_search search = { 0 };

		/* glibc's loader has a little malloc() of its own, for the time before libc's. */
		if (!starts_with(binary_short_name((*file)->binary), "ld-linux"))
			binary_visit_functions((*file)->binary, test_symbol, &search);
		if (search.has_malloc && !error)
			error = add_allocator(placing, request, *file, &search);
		has_malloc |= search.has_malloc;
		vec_release(&search.found);
	}
	if (error || has_malloc)
		return error;
	return error_remedy(
		error_new("--heap finds no malloc() in the program or its libraries"),
		"give a command, -p or --heap=PROGRAM; a static program must have its symbols, "
		"and Go's own heap is not seen");
}
