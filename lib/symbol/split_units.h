/*
 * Split DWARF. With -gsplit-dwarf a binary keeps only the skeleton of each compilation unit: its
 * lines, its addresses and an id. The functions and inlined calls are in a .dwo file, or in a .dwp
 * package of all of them. libdw looks for these in one place only, and most of its versions cannot
 * read a package, so they are found and opened here.
 */
#pragma once

#include "image.h"
#include "tpprof/base/words.h"

/* Start it with its first three members, and add the roots and the owners. */
struct split_files {
	struct image *skeletons;
	struct descriptor_budget *budget;
	const char *binary_path;
	struct words roots; /* put before each path: "", the directory of --symfs, a container's */
	struct words
		owners; /* the paths of the binary and its debug file: the files may lie beside */

	bool packages_tried;
	VEC(struct image *) packages, objects;
	VEC(struct split_unit *) units;
};

struct split_unit {
	struct image *image;
	Dwarf_Die die;

	/* What it takes to read the addresses of its functions: see split_ranges.h. */
	struct cursor info, addresses, range_lists;
	u64 base_address;
	u16 version;
	u8 address_size, offset_size;

	/* An ELF file in memory that shows libdw this unit's part of each section. */
	struct unit_headers *headers;
	Elf *elf;
	Dwarf *dwarf;
};

/* The other half of @skeleton, which belongs to @files. The error says what is missing. */
MUST_CHECK struct error *split_unit_open(struct split_files *files, Dwarf_Die *skeleton,
					 struct split_unit **unit);
void split_files_release(struct split_files *files);
