/*
 * usdt:PROVIDER:NAME. A static probe is a nop in the code, and a note in the file that gives its
 * address, its semaphore, and its arguments as the assembler wrote them: "-4@%edi 8@16(%rsp)".
 */
#include <ctype.h>
#include <unistd.h>

#include "placing.h"

#define NOTE_TYPE 3
#define NOTE_OWNER "stapsdt"

struct static_probe {
	struct probe_file *file;
	char *name; /* PROVIDER:NAME */
	u64 address, semaphore;
	const char *arguments;
};

struct usdt_search {
	const struct request *request;
	VEC(struct static_probe) matches;
	struct nearest nearest;
};

static void search_release(struct usdt_search *search)
{
	vec_for_each(probe, &search->matches)
		free(probe->name);
	vec_release(&search->matches);
	free(nearest_finish(&search->nearest));
}

static void test_note(struct usdt_search *search, struct probe_file *file, struct cursor note)
{
	struct static_probe probe = { .file = file, .address = cursor_u64(&note) };
	u64 base = cursor_u64(&note), semaphore = cursor_u64(&note), moved = 0;
	const char *provider = cursor_string(&note), *name = cursor_string(&note);
	GElf_Shdr header;

	probe.arguments = cursor_string(&note);
	if (note.overrun || !probe.arguments)
		return;
	/* A tool that moves the code leaves the notes as they are. */
	if (binary_section(file->binary, ".stapsdt.base", &header))
		moved = header.sh_addr - base;
	probe.address += moved;
	probe.semaphore = semaphore ? semaphore + moved : 0;
	probe.name = mem_printf("%s:%s", provider, name);
	if (name_matches(search->request->pattern, probe.name, 0)) {
		vec_push(&search->matches, probe);
	} else {
		nearest_offer(&search->nearest, probe.name);
		free(probe.name);
	}
}

static bool search_file(void *context, struct probe_file *file)
{
	Elf_Data *notes = elf_getdata(binary_section(file->binary, ".note.stapsdt", NULL), NULL);
	struct usdt_search *search = context;
	size_t before = search->matches.count, at = 0, owner, content;
	GElf_Nhdr header;

	while (notes && (at = gelf_getnote(notes, at, &header, &owner, &content)))
		if (header.n_type == NOTE_TYPE && header.n_namesz == sizeof(NOTE_OWNER) &&
		    !memcmp((char *)notes->d_buf + owner, NOTE_OWNER, sizeof(NOTE_OWNER)))
			test_note(search, file,
				  cursor_over((char *)notes->d_buf + content, header.n_descsz));
	return search->matches.count > before;
}

static struct error *find_matches(struct placing *placing, struct usdt_search *search)
{
	const struct request *request = search->request;
	AUTO_FREE char *place = NULL, *near = NULL;
	struct error *error;

	search->nearest.wanted = request->pattern;
	error = search_files(placing, request, search_file, search);
	if (error || search->matches.count)
		return error;
	place = describe_searched(placing, request);
	near = nearest_finish(&search->nearest);
	error = error_usage("no static probe in %s matches '%s'", place, request->pattern);
	if (near)
		return error_remedy(error, "did you mean %s?", near);
	return error_remedy(error, "write usdt:[BINARY:]PROVIDER:NAME; 'tpprof list usdt:BINARY:' "
				   "shows a binary's probes");
}

struct error *list_static_probes(struct placing *placing, const struct request *request,
				 struct words *names)
{
	AUTO(search_release) struct usdt_search search = { .request = request };
	struct error *error = find_matches(placing, &search);

	vec_for_each(probe, &search.matches)
		words_add(names, probe->name);
	return error;
}

/* From any of the assembler's names for a register, to the one that tracefs has for all of it. */
static bool add_register(struct outbuf *out, const char *name, size_t length)
{
	static const char *const x86[] = {
		"ax,rax,eax,al",  "bx,rbx,ebx,bl",  "cx,rcx,ecx,cl",  "dx,rdx,edx,dl",
		"si,rsi,esi,sil", "di,rdi,edi,dil", "bp,rbp,ebp,bpl", "sp,rsp,esp,spl",
	};
	AUTO_FREE char *word = mem_strndup(name, length);
	const bool is_x86 = NATIVE_MACHINE == EM_X86_64;

	for (size_t i = 0; i < ARRAY_SIZE(x86); i++) {
		if (list_has_word(x86[i], word)) {
			out_printf(out, "%%%.2s", x86[i]);
			return true;
		}
	}
	if (!*word || !strchr(is_x86 ? "r" : "xw", *word) || !isdigit((u8)word[1]))
		return false;
	out_printf(out, "%%%c%ld", is_x86 ? 'r' : 'x', strtol(word + 1, NULL, 10));
	return true;
}

static bool add_memory(struct outbuf *out, long long distance, const char *base, size_t length)
{
	bool known;

	out_printf(out, "%+lld(", distance);
	known = add_register(out, base, length);
	out_char(out, ')');
	return known;
}

/* "COUNTER(%rip)" or "8+COUNTER(%rip)". tracefs finds it by its distance from the probe. */
static bool add_variable(struct outbuf *out, const struct static_probe *probe, const char *text)
{
	AUTO(words_release) struct words terms = { 0 };
	AUTO_FREE char *sum = mem_strndup(text, strcspn(text, "("));
	u64 address = 0, offset = 0;

	words_split(&terms, sum, "+");
	vec_for_each(term, &terms) {
		u64 value = isdigit((u8) * *term) ? strtoull(*term, NULL, 0)
						  : binary_find_object(probe->file->binary, *term);

		if (!value)
			return false;
		address += value;
	}
	binary_bytes_at(probe->file->binary, probe->address, &offset);
	out_printf(out, "@+0x%llx", address - probe->address + offset);
	return true;
}

static bool add_operand(struct outbuf *out, const struct static_probe *probe, const char *text)
{
	char *rest;
	long long number = strtoll(text + (*text == '$' || *text == '#'), &rest, 0);
	size_t length = strcspn(rest, ",)]");

	if (!*rest && rest > text) {
		out_printf(out, "\\%lld", number);
		return *text == '$' || NATIVE_MACHINE == EM_AARCH64;
	}
	if (ends_with(text, "(%rip)"))
		return add_variable(out, probe, text);
	if (starts_with(rest, "(%"))
		return rest[length] == ')' && add_memory(out, number, rest + 2, length - 2);
	if (*text == '[') {
		const char *distance = text + length + strspn(text + length, ", #");

		number = strtoll(distance, &rest, 0);
		return *rest == ']' && add_memory(out, number, text + 1, length - 1);
	}
	text += *text == '%';
	return add_register(out, text, strlen(text));
}

/* Each starts with its size and an @. Blanks part them, but also occur within "[sp, 16]". */
static void split_arguments(const char *text, struct words *arguments)
{
	while (*(text += strspn(text, " "))) {
		size_t length = strcspn(text, " [");

		if (text[length] == '[')
			length += strcspn(text + length, "]") + !!strchr(text + length, ']');
		vec_push(arguments, mem_strndup(text, length));
		text += length;
	}
}

/* "arg0=%di:s32", for the caller to free; or NULL if tracefs has no way to fetch it. */
static char *field_of(const struct static_probe *probe, size_t index, const char *argument)
{
	AUTO(out_release) struct outbuf field = { 0 };
	char *rest;
	long size = strtol(argument, &rest, 10), bytes = labs(size);

	out_printf(&field, "arg%zu=", index);
	if (*rest != '@' || !bytes || bytes > 8 || bytes & (bytes - 1) ||
	    !add_operand(&field, probe, rest + 1))
		return NULL;
	out_printf(&field, ":%c%ld", size < 0 ? 's' : 'u', bytes * 8);
	return mem_strdup(out_cstr(&field));
}

/* All the sites of one probe must have the same fields. */
static bool is_readable_everywhere(const struct usdt_search *search, const char *name, size_t index,
				   const char *own)
{
	vec_for_each(probe, &search->matches) {
		AUTO(words_release) struct words arguments = { 0 };
		AUTO_FREE char *field = NULL;

		if (strcmp(probe->name, name) != 0)
			continue;
		split_arguments(probe->arguments, &arguments);
		if (index >= arguments.count ||
		    !(field = field_of(probe, index, arguments.items[index])) ||
		    strcmp(strrchr(field, ':'), strrchr(own, ':')) != 0)
			return false;
	}
	return true;
}

static void add_arguments(struct placing *placing, const struct usdt_search *search,
			  const struct static_probe *probe, struct outbuf *site)
{
	AUTO(words_release) struct words arguments = { 0 };

	split_arguments(probe->arguments, &arguments);
	for (size_t i = 0; i < arguments.count; i++) {
		AUTO_FREE char *field = field_of(probe, i, arguments.items[i]);

		if (field && is_readable_everywhere(search, probe->name, i, field))
			out_printf(site, " %s", field);
		else
			notices_add(
				placing->notices,
				"arg%zu of %s is left out: it is not an integer of one type that "
				"the kernel can fetch",
				i, probe->name);
	}
}

/* A note that is stale would put the breakpoint in the middle of other code. */
static bool is_at_nop(const struct static_probe *probe)
{
	static const u8 nops[][4] = { { 0x90 }, { 0x1f, 0x20, 0x03, 0xd5 } };
	const bool is_arm64 = NATIVE_MACHINE == EM_AARCH64;
	u8 bytes[4];
	u64 offset;

	return binary_bytes_at(probe->file->binary, probe->address, &offset).left &&
	       pread(probe->file->fd, bytes, sizeof(bytes), (off_t)offset) == sizeof(bytes) &&
	       !memcmp(bytes, nops[is_arm64], is_arm64 ? 4 : 1);
}

struct error *add_static_probes(struct placing *placing, const struct request *request)
{
	AUTO(search_release) struct usdt_search search = { .request = request };
	struct error *error = find_matches(placing, &search);

	for (size_t i = 0; !error && i < search.matches.count; i++) {
		const struct static_probe *probe = &search.matches.items[i];
		AUTO_FREE char *place = file_place(probe->file, probe->address);
		AUTO(out_release) struct outbuf site = { 0 };
		u64 offset;

		if (!is_at_nop(probe))
			return error_new("%s cannot be probed: its note points at other code",
					 probe->name);
		out_str(&site, place);
		if (probe->semaphore &&
		    !binary_bytes_at(probe->file->binary, probe->semaphore, &offset).left)
			return error_new("%s cannot be probed: its semaphore is not in the file",
					 probe->name);
		if (probe->semaphore)
			out_printf(&site, "(0x%llx)", offset);
		if (!placing->options->only_counts)
			add_arguments(placing, &search, probe, &site);
		words_add_once(&definition_named(placing, request, probe->name, PROBE_POINT)->sites,
			       out_cstr(&site));
	}
	return error;
}
