/* From the JVM's Method to a name, a file and lines. */
#include "hotspot.h"
#include "process.h"
#include "tpprof/base/units.h"

#define HAS_LINES 1 /* among the flags of a ConstMethod */
#define LONG_LINE_ENTRY 0xff
#define FIRST_WITHOUT_ZERO_BYTES 20 /* the version from which compressed numbers avoid them */
#define BODY_SIZE_MAX (512 * KIB)

u32 hotspot_take_number(const struct hotspot *vm, struct cursor *in)
{
	u32 excluded = vm->version >= FIRST_WITHOUT_ZERO_BYTES, sum = 0;

	for (int i = 0; i < 5; i++) {
		u32 byte = cursor_u8(in);

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

static s32 take_signed(const struct hotspot *vm, struct cursor *in)
{
	u32 number = hotspot_take_number(vm, in);

	return (s32)(number >> 1 ^ -(number & 1));
}

/* Unpacks the table, whose entries may come in any order. */
static void read_lines(const struct hotspot *vm, struct java_method *method, struct cursor in)
{
	struct java_line entry = { 0 };

	for (u8 byte; (byte = cursor_u8(&in));) {
		entry.bytecode += byte == LONG_LINE_ENTRY ? (u32)take_signed(vm, &in) : byte >> 3;
		entry.line += byte == LONG_LINE_ENTRY ? (u32)take_signed(vm, &in) : byte & 7;
		method->first_line = MIN(method->first_line ?: entry.line, entry.line);
		vec_push(&method->lines, entry);
	}
}

struct source_frame hotspot_source(const struct java_method *method, s64 bytecode)
{
	struct java_line best = { 0 };

	vec_for_each(entry, &method->lines)
		if (entry->bytecode <= bytecode && entry->bytecode >= best.bytecode)
			best = *entry;
	return (struct source_frame){ method->name, method->file, best.line, method->first_line };
}

static char *read_symbol(const struct hotspot *vm, u64 symbol)
{
	u64 length = hotspot_read(vm, symbol + vm->at.symbol_length, 2);

	return length ? (char *)hotspot_copy(vm, symbol + vm->at.symbol_text, length) : NULL;
}

static u64 pool_symbol(const struct hotspot *vm, u64 pool, u64 index_address)
{
	u64 index = hotspot_read(vm, index_address, 2);

	return index ? hotspot_read(vm, pool + vm->at.pool_size + index * 8, 8) : 0;
}

/* "com/x/Server" and "handle" give com.x.Server.handle, in com/x/Server.java. */
static bool read_names(const struct hotspot *vm, struct java_method *method, u64 pool)
{
	u64 class = hotspot_read(vm, pool + vm->at.pool_class, 8);
	AUTO_FREE char *owner = read_symbol(vm, hotspot_read(vm, class + vm->at.class_name, 8));
	AUTO_FREE char *name = read_symbol(vm, method->name_symbol);
	AUTO_FREE char *file = read_symbol(vm, pool_symbol(vm, pool, pool + vm->at.pool_file));
	char *at;

	if (!owner || !name)
		return false;
	/* The name of a lambda's class ends in its address, which differs between runs. */
	at = strstr(owner, "+0x");
	if (at)
		*at = '\0';
	at = strrchr(owner, '/');
	if (file)
		method->file = mem_printf("%.*s%s", at ? (int)(at + 1 - owner) : 0, owner, file);
	while ((at = strchr(owner, '/')))
		*at = '.';
	method->name = mem_printf("%s.%s", owner, name);
	return true;
}

static bool read_code(const struct hotspot *vm, struct java_method *method)
{
	const struct hotspot_fields *at = &vm->at;
	u64 end = method->body + hotspot_read(vm, method->body + at->body_words, 4) * 8, lines;
	AUTO_FREE u8 *table = NULL;

	method->code_start = method->body + at->body_size;
	method->code_size = (u32)hotspot_read(vm, method->body + at->body_code_size, 2);
	lines = method->code_start + method->code_size;
	if (end - lines > BODY_SIZE_MAX)
		return false;
	if (hotspot_read(vm, method->body + at->body_flags, 1) & HAS_LINES)
		table = hotspot_copy(vm, lines, end - lines);
	if (table)
		read_lines(vm, method, cursor_over(table, end - lines));
	return true;
}

void hotspot_method_free(struct java_method *method)
{
	if (!method)
		return;
	free(method->name);
	free(method->file);
	vec_release(&method->lines);
	map_release(&method->addresses);
	free(method);
}

struct java_method *hotspot_method(struct hotspot *vm, u64 address, u64 time)
{
	struct java_method *method = map_get(&vm->methods, address), found = { 0 };

	if (method && time <= method->checked + STAYS_VALID)
		return method;
	if (address % 8)
		return NULL;
	found.checked = monotonic_now();
	found.body = hotspot_read(vm, address + vm->at.method_body, 8);
	found.pool = hotspot_read(vm, found.body + vm->at.body_pool, 8);
	found.name_symbol = pool_symbol(vm, found.pool, found.body + vm->at.body_name);
	if (!found.name_symbol)
		return hotspot_has_ended(vm) ? method : NULL;
	if (method && method->body == found.body && method->pool == found.pool &&
	    method->name_symbol == found.name_symbol) {
		method->checked = found.checked;
		return method;
	}
	method = mem_dup(&found, sizeof(found));
	if (!read_code(vm, method) || !read_names(vm, method, found.pool)) {
		hotspot_method_free(method);
		return NULL;
	}
	hotspot_method_free(map_get(&vm->methods, address));
	map_insert(&vm->methods, address)->pointer = method;
	return method;
}
