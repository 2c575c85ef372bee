/* Prints the function, the inlined calls and the lines at each byte of a file's .text section. */
#include <stdio.h>

#include "tpprof/base/error.h"
#include "tpprof/symbol/elf.h"

int main(int argc, char **argv)
{
	struct notices notices = { 0 };
	struct binaries *binaries = binaries_new(&(struct binaries_options){
		.same_machine = true, .symfs = "/", .notices = &notices });
	struct binary *binary = binaries_get(binaries, &(struct binary_id){ .path = argv[1] });
	GElf_Shdr text = { 0 };
	const char *notice;

	if (argc != 2 || !binary_section(binary, ".text", &text))
		fprintf(stderr, "usage: print_frames ABSOLUTE_PATH\n");
	for (u64 at = 0; at < text.sh_size; at++) {
		const struct source_frame *frames;
		size_t count = binary_source(binary, text.sh_offset + at, &frames);

		for (size_t i = 0; i < count; i++)
			printf("%s %s:%u; ", frames[i].function ?: "-", frames[i].file ?: "-",
			       frames[i].line);
		printf("\n");
	}
	while ((notice = notices_take(&notices)))
		fprintf(stderr, "%s\n", notice);
	binaries_free(binaries);
	notices_release(&notices);
	return !text.sh_size;
}
