/* Symbols by address. Aliases are compared only when their address is asked for. */
#include "table.h"

void table_add(struct symbol_table *table, const struct table_symbol *symbol)
{
	ranges_add(&table->ranges, symbol->start, symbol->unsized ? symbol->start + 1 : symbol->end,
		   (u32)table->symbols.count);
	vec_push(&table->symbols, *symbol);
}

/* Picks write over __write and __GI___libc_write, strchr over index, and open over open64. */
static int compare_aliases(const struct table_symbol *a, const struct table_symbol *b)
{
	int order = COMPARE(!a->name, !b->name);

	if (order || !a->name)
		return order;
	order = COMPARE(MAX(a->binding, BINDING_WEAK), MAX(b->binding, BINDING_WEAK));
	if (!order)
		order = COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	if (!order)
		order = COMPARE(a->binding, b->binding);
	if (!order)
		order = COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@"));
	return order ? order : strcmp(a->name, b->name);
}

static const struct table_symbol *find_sized(struct symbol_table *table, u64 address)
{
	const struct table_symbol *best = NULL;
	const struct range *range = NULL;

	while ((range = ranges_next(&table->ranges, address, range))) {
		const struct table_symbol *symbol = &table->symbols.items[range->value];

		if (best && symbol->start != best->start)
			break;
		if (!symbol->unsized && (!best || compare_aliases(symbol, best) < 0))
			best = symbol;
	}
	return best;
}

static bool find_unsized(struct symbol_table *table, u64 address, struct table_symbol *found)
{
	const struct range *last = ranges_floor(&table->ranges, address);
	const struct table_symbol *best = NULL;

	if (!last)
		return false;
	for (const struct range *range = last; range->start == last->start; range--) {
		const struct table_symbol *symbol = &table->symbols.items[range->value];

		/* An alias with a size has told where this code ends. */
		if (!symbol->unsized)
			return false;
		if (symbol->end > address && (!best || compare_aliases(symbol, best) < 0))
			best = symbol;
		if (range == table->ranges.sorted.items)
			break;
	}
	if (!best || !best->name)
		return false;
	*found = *best;
	if (last + 1 < ranges_end(&table->ranges))
		found->end = MIN(found->end, last[1].start);
	return true;
}

bool table_find(struct symbol_table *table, u64 address, struct table_symbol *found)
{
	const struct table_symbol *sized = find_sized(table, address);

	if (!sized)
		return find_unsized(table, address, found);
	*found = *sized;
	return true;
}

const struct table_symbol *table_find_name(const struct symbol_table *table, const char *name)
{
	vec_for_each(symbol, &table->symbols)
		if (symbol->name && !strcmp(symbol->name, name))
			return symbol;
	return NULL;
}

void table_release(struct symbol_table *table)
{
	vec_release(&table->symbols);
	ranges_release(&table->ranges);
}
