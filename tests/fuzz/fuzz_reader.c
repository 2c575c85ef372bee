/* Reads a hostile recording all the way to a profile, and copies it for perf. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/datafile/hidden.h"
#include "lib/datafile/preamble.h"
#include "tpprof/base/file.h"
#include "tpprof/datafile/reader.h"
#include "tpprof/datafile/writer.h"
#include "tpprof/profile/profile.h"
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

static void scan_into_profile(struct session *session)
{
	struct profile *profile = profile_new(session, &(struct profile_options){ 0 });
	struct outbuf out = { 0 };
	struct quality quality;
	struct error *error;
	struct query *query = NULL;

	error = query_new(session, &(struct selection){ 0 }, profile_sink(profile), &query)
			?: query_run(query);
	if (!error) {
		query_quality(query, &quality);
		quality_write_json(&quality, &out);
	}
	header_print(&out, session_metadata(session, 0));
	header_print_json(&out, session_metadata(session, 0));
	out_release(&out);
	error_free(error);
	query_free(query);
	profile_free(profile);
}

static void report(char *path)
{
	/* Under this root, none of the paths in the input leads to a file. */
	const struct session_options options = { .symfs = "/proc/self/fdinfo" };
	struct notices notices = { 0 };
	struct session *session;
	struct error *error =
		session_open(&(struct words){ &path, 1, 1 }, &options, &notices, &session);

	if (!error) {
		scan_into_profile(session);
		session_free(session);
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
