/* Threads as tracks, and their sampled stacks as a flame chart. */
#include "tracks.h"

#include "tpprof/base/json.h"

#define IDS_A_HOST 10000000 /* above the kernel's highest pid, and easy to read past */

/* Time of day less sample time, or 0 if the recording does not say. */
static u64 boot_time(const struct metadata *metadata)
{
	return metadata->clock_realtime ? metadata->clock_realtime - metadata->clock_sample : 0;
}

static size_t find_host(const struct tracks *tracks, const char *name)
{
	size_t index = 0;

	while (index < tracks->hosts.count && strcmp(tracks->hosts.items[index].name, name ?: ""))
		index++;
	return index;
}

/* The timeline's clock is that of the host that booted first: for a lone one, its sample time. */
void tracks_init(struct tracks *tracks, const struct session *session, struct outbuf *out)
{
	u64 earliest = UINT64_MAX;

	*tracks = (struct tracks){ .out = out };
	for (size_t i = 0; i < session_input_count(session); i++) {
		const struct metadata *metadata = session_metadata(session, i);
		struct host host = { metadata->hostname ?: "", boot_time(metadata) };

		if (find_host(tracks, host.name) < tracks->hosts.count)
			continue;
		vec_push(&tracks->hosts, host);
		earliest = MIN(earliest, host.shift ?: UINT64_MAX);
	}
	vec_for_each(host, &tracks->hosts)
		host->shift -= MIN(host->shift, earliest);
}

void tracks_release(struct tracks *tracks)
{
	vec_for_each(track, &tracks->all) {
		vec_release(&(*track)->open);
		free(*track);
	}
	vec_release(&tracks->all);
	vec_release(&tracks->hosts);
	intern_release(&tracks->ids);
}

struct track *track_named(struct tracks *tracks, const char *host_name, s32 pid, s32 tid,
			  const char *comm)
{
	size_t host = tracks->hosts.count > 1 ? find_host(tracks, host_name) : 0;
	s64 ids[] = { (s64)host * IDS_A_HOST + MAX(pid, 0), (s64)host * IDS_A_HOST + MAX(tid, 0) };
	u32 index = intern(&tracks->ids, ids, sizeof(ids));

	if (index == tracks->all.count) {
		struct track *track = mem_new(struct track);

		track->pid = ids[0];
		track->tid = ids[1];
		track->shift = host < tracks->hosts.count ? tracks->hosts.items[host].shift : 0;
		track->host = host_name;
		track->comm = comm;
		vec_push(&tracks->all, track);
	}
	return tracks->all.items[index];
}

struct track *track_of(struct tracks *tracks, const struct sample *sample)
{
	struct track *track =
		track_named(tracks, sample->host, sample->pid, sample->tid, sample->comm);

	track->comm = sample->comm;
	track->cmdline = sample->process ? sample->process->cmdline : NULL;
	return track;
}

void json_microseconds(struct outbuf *out, const char *key, u64 nanoseconds)
{
	json_u64(out, key, nanoseconds / NSEC_PER_USEC);
	out_char(out, '.');
	out_padded(out, nanoseconds % NSEC_PER_USEC, 10, 3, '0');
}

static void begin_file(struct outbuf *out)
{
	out->compact_json = true;
	json_open(out, NULL, '{');
	json_open(out, "traceEvents", '[');
}

void event_begin(struct tracks *tracks, const struct track *track, char phase, const char *name,
		 u64 time)
{
	struct outbuf *out = tracks->out;

	if (!tracks->events++)
		begin_file(out);
	json_newline(out, 0);
	json_open(out, NULL, '{');
	json_open(out, "ph", '"');
	out_char(out, phase);
	json_close(out, '"');
	json_s64(out, "pid", track->pid);
	json_s64(out, "tid", track->tid);
	json_microseconds(out, "ts", time + track->shift);
	json_string(out, "name", name);
}

static void write_edge(struct tracks *tracks, const struct track *track,
		       const struct stacks *stacks, char phase, u64 time)
{
	event_begin(tracks, track, phase, stacks_function(stacks, vec_last(&track->open))->name,
		    time);
	json_close(tracks->out, '}');
}

static void close_frames(struct tracks *tracks, struct track *track, const struct stacks *stacks,
			 size_t kept)
{
	for (; track->open.count > kept; track->open.count--)
		write_edge(tracks, track, stacks, 'E', track->drawn_until);
}

static u32 function_at_depth(const struct stacks *stacks, struct id_list frames, size_t depth)
{
	return stacks_frame(stacks, frames.ids[frames.count - 1 - depth])->function;
}

void track_draw_stack(struct tracks *tracks, struct track *track, const struct stacks *stacks,
		      struct id_list frames, u64 start, u64 end)
{
	size_t shared = 0;

	if (start <= track->drawn_until + track->patience)
		while (shared < MIN(track->open.count, frames.count) &&
		       track->open.items[shared] == function_at_depth(stacks, frames, shared))
			shared++;
	close_frames(tracks, track, stacks, shared);
	while (track->open.count < frames.count) {
		u32 function = function_at_depth(stacks, frames, track->open.count);

		vec_push(&track->open, function);
		write_edge(tracks, track, stacks, 'B', start);
	}
	track->drawn_until = end;
}

static void write_name(struct tracks *tracks, const struct track *track, const char *what,
		       const char *name)
{
	event_begin(tracks, track, 'M', what, 0);
	json_open(tracks->out, "args", '{');
	json_string(tracks->out, "name", name);
	json_close(tracks->out, '}');
	json_close(tracks->out, '}');
}

/* A process goes by its command line, or else by its main thread or the first that was seen. */
static void name_process(struct tracks *tracks, const struct track *track, struct map *named)
{
	s64 ids[] = { track->pid, track->pid };
	u32 main_thread = intern_find(&tracks->ids, ids, sizeof(ids));
	const struct track *first =
		main_thread == INTERN_NONE ? track : tracks->all.items[main_thread];
	const char *comm = first->cmdline ?: first->comm;
	AUTO_FREE char *name = NULL;

	if (map_insert(named, (u64)track->pid)->number++)
		return;
	name = tracks->hosts.count > 1 ? mem_printf("%s: %s", track->host ?: "[unknown]", comm)
				       : mem_strdup(comm);
	write_name(tracks, track, "process_name", name);
}

void tracks_finish(struct tracks *tracks, const struct stacks *stacks)
{
	AUTO(map_release) struct map named = { 0 };

	vec_for_each(track, &tracks->all) {
		close_frames(tracks, *track, stacks, 0);
		name_process(tracks, *track, &named);
		write_name(tracks, *track, "thread_name", (*track)->comm);
	}
	if (tracks->events)
		out_char(tracks->out, '\n');
	else
		begin_file(tracks->out);
	json_close(tracks->out, ']');
}
