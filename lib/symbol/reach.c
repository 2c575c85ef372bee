/*
 * Takes hold of a live process's files through /proc, which works for deleted files and inside
 * containers. The process may have ended or moved on, so whatever is found is checked.
 */
#include <fcntl.h>
#include <stdio.h>

#include "state.h"
#include "tpprof/base/file.h"
#include "tpprof/base/units.h"

/* A held namespace keeps its mounts busy, so few are held, and not for long. */
#define ROOTS_MAX 8
#define ROOT_LIFETIME (5 * NSEC_PER_SEC)

struct proc_path {
	char text[80];
};

static struct proc_path proc_path(s32 pid, const char *name)
{
	struct proc_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

static bool identify_root(s32 pid, struct root *root)
{
	struct stat mounts, directory;

	if (stat(proc_path(pid, "ns/mnt").text, &mounts) ||
	    stat(proc_path(pid, "root").text, &directory))
		return false;
	*root = (struct root){ mounts.st_ino, directory.st_dev, directory.st_ino, -1, -1, 0 };
	return true;
}

static bool same_root(const struct root *a, const struct root *b)
{
	return a->mounts == b->mounts && a->device == b->device && a->inode == b->inode;
}

static void drop_root(struct binaries *binaries, struct root *root)
{
	descriptor_drop(&binaries->descriptors, &root->fd);
	descriptor_drop(&binaries->descriptors, &root->mounts_fd);
	*root = vec_last(&binaries->roots);
	binaries->roots.count--;
}

/* Leaves room for one more. */
static void drop_old_roots(struct binaries *binaries, u64 now)
{
	while (binaries->roots.count) {
		struct root *oldest = binaries->roots.items;

		vec_for_each(root, &binaries->roots)
			if (root->last_seen < oldest->last_seen)
				oldest = root;
		if (binaries->roots.count < ROOTS_MAX && now - oldest->last_seen < ROOT_LIFETIME)
			return;
		drop_root(binaries, oldest);
	}
}

void roots_init(struct binaries *binaries)
{
	identify_root(getpid(), &binaries->own_root);
}

void roots_release(struct binaries *binaries)
{
	while (binaries->roots.count)
		drop_root(binaries, binaries->roots.items);
	vec_release(&binaries->roots);
}

static int hold(struct binaries *binaries, s32 pid, const char *name)
{
	return descriptor_keep(&binaries->descriptors,
			       open(proc_path(pid, name).text, O_PATH | O_CLOEXEC));
}

int foreign_root(struct binaries *binaries, s32 pid)
{
	u64 now = monotonic_now();
	struct root found;

	drop_old_roots(binaries, now);
	if (!identify_root(pid, &found) || same_root(&found, &binaries->own_root))
		return -1;
	vec_for_each(root, &binaries->roots) {
		if (same_root(root, &found)) {
			root->last_seen = now;
			return root->fd;
		}
	}
	found.fd = hold(binaries, pid, "root");
	if (found.fd < 0)
		return -1;
	/* Without this, the mounts under the root go with the namespace's last process. */
	found.mounts_fd = hold(binaries, pid, "ns/mnt");
	found.last_seen = now;
	vec_push(&binaries->roots, found);
	return found.fd;
}

static bool try_file(struct binary *binary, int directory, const char *path)
{
	error_free(binary_adopt_file(binary, open_regular(directory, path), binary->id.path));
	return binary->elf.image;
}

static bool try_through_process(struct binary *binary, s32 pid, u64 start, u64 end)
{
	char mapping[48], *rooted = mem_printf("/proc/%d/root%s", pid, binary->id.path);
	bool found;

	/* Only root may use map_files. For the rest, exe still leads to a deleted program. */
	snprintf(mapping, sizeof(mapping), "map_files/%llx-%llx", start, end);
	found = try_file(binary, AT_FDCWD, rooted) ||
		try_file(binary, AT_FDCWD, proc_path(pid, mapping).text) ||
		((binary->id.build_id.size || binary->id.inode) &&
		 try_file(binary, AT_FDCWD, proc_path(pid, "exe").text));
	free(rooted);
	return found;
}

static void try_every_way(struct binary *binary, s32 pid, u64 start, u64 end, int root)
{
	/* A container's debug files are out of reach later. */
	if (try_through_process(binary, pid, start, end)) {
		if (root < 0)
			return;
		binary_debug_file(binary, root);
		binary->elf.process_root =
			intern_string(binary_strings(binary), proc_path(pid, "root").text);
		return;
	}
	if (try_file(binary, AT_FDCWD, binary->id.path))
		return;
	vec_for_each(held, &binary->owner->roots) {
		if (try_file(binary, held->fd, binary->id.path + 1)) {
			binary_debug_file(binary, held->fd);
			return;
		}
	}
}

/* What was concluded while the file was out of reach no longer holds. */
static void start_over(struct binary *binary)
{
	struct elf_files *files = &binary->elf;

	table_release(&files->table);
	files->table_tried = false;
	files->debug_tried = files->debug;
	files->lines_tried = files->lines;
	binary->problem = NULL;
	map_for_each(slot, &binary->places) {
		struct place *place = slot->pointer;

		place->has_symbol = place->has_frames = false;
		if (place->noted)
			place_queue(binary, place);
	}
}

void reach_file(struct binary *binary, s32 pid, u64 start, u64 end)
{
	struct image *image = binary->elf.image;
	/* Also for a known file: the next one in this container may come from a shorter life. */
	int root = foreign_root(binary->owner, pid);
	bool was_missing = binary->elf.image_tried;

	if (image) {
		/* Without a build id, a file that was rewritten in place has the same identity. */
		if (!binary->id.build_id.size && image_file_changed(image))
			image->overwritten = true;
		return;
	}
	if (binary->id.path[0] == '/' && !binary->elf.is_not_elf)
		try_every_way(binary, pid, start, end, root);
	if (was_missing && binary->elf.image)
		start_over(binary);
}

/* Our own vDSO serves for any task but a 32-bit one. */
void reach_vdso(struct binary *binary, s32 pid, u64 start, u64 end)
{
	struct image *image;

	if (binary->elf.image || !binary->id.compat)
		return;
	image = vdso_of_process(pid, start, end);
	if (!image || image->header.e_type != ET_DYN) {
		image_free(image);
		return;
	}
	binary_adopt_image(binary, image);
	if (binary->elf.image_tried)
		start_over(binary);
}
