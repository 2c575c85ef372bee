/* Reads a hostile recording all the way to a profile, and copies it for perf. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/datafile/hidden.h"
#include "lib/datafile/preamble.h"
#include "tpprof/analysis/profile.h"
#include "tpprof/base/file.h"
#include "tpprof/datafile/reader.h"
#include "tpprof/datafile/writer.h"
#include "ui/header.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* Whoever makes a hostile file can also make its checksums, which no mutation would get past. */
static void mend_checksums(u8 *data, size_t size)
{
	for (size_t at = 0; at + sizeof(struct block_marker) <= size; at++) {
		struct preamble_head head;
		struct block_marker marker;

		if (record_is_hidden_as((const void *)(data + at), HIDDEN_BLOCK)) {
			memcpy(&marker, data + at, sizeof(marker));
			marker.checksum = checksum_of(data + at + sizeof(marker),
						      MIN(marker.size, size - at - sizeof(marker)),
						      marker.sequence);
			memcpy(data + at, &marker, sizeof(marker));
		} else if (load_u64(data + at) == load_u64(PREAMBLE_MAGIC)) {
			memcpy(&head, data + at, sizeof(head));
			head.checksum =
				checksum_of(data + at + sizeof(head),
					    MIN(head.size, size - at - sizeof(head)), head.version);
			memcpy(data + at, &head, sizeof(head));
		}
	}
}

static void scan_into_profile(struct dataset *dataset)
{
	struct profile *profile = profile_new(dataset, &(struct profile_options){ 0 });
	struct outbuf out = { 0 };
	struct quality quality;
	struct error *error;
	struct scan *scan = NULL;

	error = scan_new(dataset, &(struct selection){ 0 }, profile_sink(profile), &scan)
			?: scan_run(scan);
	if (!error) {
		scan_quality(scan, &quality);
		quality_write_json(&quality, &out);
	}
	header_print(&out, dataset_metadata(dataset, 0));
	header_print_json(&out, dataset_metadata(dataset, 0));
	out_release(&out);
	error_free(error);
	scan_free(scan);
	profile_free(profile);
}

static void report(char *path)
{
	/* Under this root, none of the paths in the input leads to a file. */
	const struct dataset_options options = { .symfs = "/proc/self/fdinfo" };
	struct notices notices = { 0 };
	struct dataset *dataset;
	struct error *error =
		dataset_open(&(struct words){ &path, 1, 1 }, &options, &notices, &dataset);

	if (!error) {
		scan_into_profile(dataset);
		dataset_free(dataset);
	}
	error_free(error);
	notices_release(&notices);
}

static void copy(const char *path)
{
	struct source *source;

	error_free(file_source_open(path, NULL, &source)
			   ?: convert_to_perf(source, "/dev/null", NULL));
	source_free(source);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = memfd_create("recording", 0);
	u8 *mended = mem_dup(data, size);
	char path[32];

	mend_checksums(mended, size);
	if (write_all(fd, mended, size))
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	report(path);
	copy(path);
	free(mended);
	close(fd);
	return 0;
}
