/* Finds variables in the symbol tables, which are read for them only when one is asked for. */
#include "tpprof/symbol/variables.h"

#include "demangle.h"
#include "elf_symbols.h"
#include "state.h"

/* False unless the address is in writable data, and every code segment leads to the same one. */
static bool find_data_address(const struct image *image, u64 offset, u64 *address)
{
	bool has_code = false;

	vec_for_each(load, &image->loads) {
		u64 found = offset - load->p_offset + load->p_vaddr;

		if (!(load->p_flags & PF_X))
			continue;
		if (has_code && found != *address)
			return false;
		has_code = true;
		*address = found;
	}
	vec_for_each(load, &image->loads)
		if (has_code && load->p_flags & PF_W && *address - load->p_vaddr < load->p_memsz)
			return true;
	return false;
}

static struct symbol_table *variables_of(struct binary *binary, const struct image *image)
{
	struct elf_files *files = &binary->elf;
	struct image *debug = binary_debug_file(binary, -1);

	if (!files->variables_tried &&
	    !(debug && elf_variables_add(&files->variables, debug, SHT_SYMTAB)) &&
	    !elf_variables_add(&files->variables, image, SHT_SYMTAB))
		elf_variables_add(&files->variables, image, SHT_DYNSYM);
	files->variables_tried = true;
	/* The names lie in the files. */
	if (files->debug && !image_usable(files->debug))
		table_release(&files->variables);
	return &files->variables;
}

bool binary_variable(struct binary *binary, u64 offset, struct symbol *variable)
{
	const struct place *known = map_get(&binary->places, offset);
	struct table_symbol found;
	struct image *image;
	struct place *place;
	u64 address = 0;

	if (known) {
		*variable = known->symbol;
		return variable->name;
	}
	image = binary->id.kind == BINARY_FILE ? binary_image(binary) : NULL;
	if (!image || !find_data_address(image, offset, &address) ||
	    !table_find(variables_of(binary, image), address, &found))
		return false;
	place = binary_place(binary, offset);
	place->has_symbol = place->has_frames = true;
	*variable = place->symbol = (struct symbol){
		/* A sample may outlast the binary, so this is not among its own strings. */
		.name = demangle(&binary->owner->strings, found.name),
		.start = found.start + offset - address,
		.size = found.end - found.start,
	};
	return true;
}

void binary_note_variable(struct binary *binary, u64 offset)
{
	struct symbol variable;

	if (binary_variable(binary, offset, &variable))
		binary_note(binary, offset);
}
