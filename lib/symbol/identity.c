/* Tells from a mapping what kind of binary it is, and what makes two binaries the same. */
#include "state.h"
#include "tpprof/base/words.h"

#define DEFAULT_ANCHOR "_text"

/* The kernel's names for memory that has no file of its own. */
static bool is_anonymous(const struct mmap_record *mmap)
{
	static const char *const prefixes[] = {
		"//anon", "[anon", "[heap]", "[stack", "/anon_hugepage", "/dev/zero", "/SYSV",
	};

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(mmap->path, prefixes[i]))
			return true;
	/* A memfd holds either a whole program or a JIT's code. */
	return !*mmap->path || (starts_with(mmap->path, "/memfd:") && !mmap->build_id.size);
}

static u64 identify_kernel_mapping(const struct mmap_record *mmap, struct binary_id *id)
{
	const char *anchor = skip_prefix(mmap->path, KERNEL_NAME);

	if (anchor || starts_with(path_basename(mmap->path), "vmlinux")) {
		id->kind = BINARY_KERNEL;
		id->path = NULL;
		id->anchor = anchor && *anchor ? anchor : NULL;
		/* perf puts the anchor's address in the offset; the start may be anything below. */
		id->address = mmap->offset ?: mmap->start;
	} else {
		id->kind = BINARY_MODULE;
		id->address = mmap->start;
	}
	return id->address;
}

u64 binary_id_from_mmap(const struct mmap_record *mmap, struct binary_id *id)
{
	*id = (struct binary_id){ .path = mmap->path, .build_id = mmap->build_id };
	if (mmap->kernel)
		return identify_kernel_mapping(mmap, id);
	if (starts_with(mmap->path, "[vdso")) {
		id->kind = BINARY_VDSO;
		id->compat = sizeof(long) == 8 && mmap->start < 4 * GIB;
		return mmap->start;
	}
	if (is_anonymous(mmap)) {
		*id = (struct binary_id){ .kind = BINARY_JIT, .pid = mmap->pid };
		return 0;
	}
	id->major = mmap->major;
	id->minor = mmap->minor;
	id->inode = mmap->inode;
	id->generation = mmap->generation;
	return mmap->start - mmap->offset;
}

void identity_key(const struct binary_id *id, struct outbuf *key)
{
	out_char(key, (char)id->kind);
	out_bytes(key, id->build_id.bytes, sizeof(id->build_id.bytes));
	switch (id->kind) {
	case BINARY_FILE:
		put_string(key, id->path ?: "");
		if (id->build_id.size)
			break;
		put_u32(key, id->major);
		put_u32(key, id->minor);
		put_u64(key, id->inode);
		put_u64(key, id->generation);
		break;
	case BINARY_VDSO:
		out_char(key, (char)id->compat);
		break;
	case BINARY_KERNEL:
		put_string(key, id->anchor ?: DEFAULT_ANCHOR);
		put_u64(key, id->address);
		break;
	case BINARY_MODULE:
	case BINARY_KSYMBOL:
		put_string(key, id->path ?: "");
		put_u64(key, id->size);
		put_u64(key, id->address);
		break;
	case BINARY_LANGUAGE:
		put_string(key, id->path ?: "");
		break;
	case BINARY_JIT:
		put_u32(key, (u32)id->pid);
		put_u64(key, id->generation);
		break;
	}
}

char *path_before_deletion(const char *path)
{
	return mem_strndup(
		path, strlen(path) - (ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0));
}

/* "/lib/modules/6.1/snd-pcm.ko.xz" is "[snd_pcm]". */
static char *module_name(const char *path)
{
	const char *file = path_basename(path), *suffix = strstr(file, ".ko");
	char *name;

	if (!suffix || *file == '[')
		return mem_strdup(file);
	name = mem_printf("[%.*s]", (int)(suffix - file), file);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static char *short_name(const struct binary_id *id)
{
	if (id->kind == BINARY_JIT)
		return mem_printf("[JIT] tid %d", id->pid);
	if (id->kind == BINARY_MODULE)
		return module_name(id->path);
	if (id->kind == BINARY_KSYMBOL)
		return mem_strdup(starts_with(id->path, "bpf_") ? "[bpf]" : KERNEL_NAME);
	return path_before_deletion(path_basename(id->path));
}

static char *full_name(const struct binary_id *id)
{
	if (id->kind == BINARY_JIT)
		return mem_printf("/tmp/perf-%d.map", id->pid);
	if (id->kind == BINARY_KERNEL)
		return mem_strdup(KERNEL_NAME);
	return mem_strdup(id->kind == BINARY_VDSO ? "[vdso]" : id->path ?: "");
}

static const char *keep(struct binary *binary, char *text)
{
	const char *kept = intern_string(binary_strings(binary), text);

	free(text);
	return kept;
}

void identity_complete(struct binary *binary)
{
	struct binary_id *id = &binary->id;

	id->path = keep(binary, full_name(id));
	id->anchor = id->kind == BINARY_KERNEL
			     ? intern_string(binary_strings(binary), id->anchor ?: DEFAULT_ANCHOR)
			     : NULL;
	binary->short_name = keep(binary, short_name(id));
}
