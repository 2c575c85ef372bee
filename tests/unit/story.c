/* Made-up recordings. Syscall numbers are x86-64's. */
#include "tests/unit/story.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "tpprof/syscall/decode.h"

#define COMMON "format:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
#define FIELD(declaration, offset, size, is_signed)                                                \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
#define REQUEST FIELD("sector_t sector", 8, 8, 0) FIELD("char rwbs[8]", 16, 8, 0)

static const struct {
	const char *system, *name, *fields;
	enum event_role role;
} cast[STORY_EVENTS] = {
	{ "raw_syscalls", "sys_enter",
	  FIELD("long id", 8, 8, 1) FIELD("unsigned long args[6]", 16, 48, 0), ROLE_PLAIN },
	{ "raw_syscalls", "sys_exit", FIELD("long id", 8, 8, 1) FIELD("long ret", 16, 8, 1),
	  ROLE_PLAIN },
	{ "syscalls", "sys_enter_openat",
	  FIELD("int __syscall_nr", 8, 4, 1) FIELD("int dfd", 16, 8, 0)
		  FIELD("const char * filename", 24, 8, 0)
			  FIELD("__data_loc char[] __filename_val", 32, 4, 0),
	  ROLE_SYSCALL_PATH },
	{ "block", "issue", REQUEST, ROLE_PLAIN },
	{ "block", "complete", REQUEST, ROLE_PLAIN },
	{ NULL, "off-cpu", NULL, ROLE_OFF_CPU },
	{ NULL, "cpu-clock", NULL, ROLE_WALL_CPU },
};

static struct error *next_batch(struct source *source, struct batch *batch)
{
	struct story *story = container_of(source, struct story, source);

	batch->data = (const u8 *)story->records.data;
	batch->size = story->records.size;
	batch->last = true;
	return NULL;
}

static void release_batch(UNUSED struct source *source, UNUSED const struct batch *batch)
{
}

static void add_event(struct story *story, enum story_event which)
{
	struct metadata *metadata = story->source.metadata;
	const char *system = cast[which].system;
	char *name = mem_printf("%s%s%s", system ?: "", system ? ":" : "", cast[which].name);
	char *format = mem_printf("name: %s\nID: %d\n" COMMON "%s\nprint fmt: \"\"\n",
				  cast[which].name, which + 1, cast[which].fields ?: "");
	struct perf_event_attr attr = {
		.type = system ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE,
		.config = system           ? which + 1
			  : which == CLOCK ? 0
					   : PERF_COUNT_SW_CONTEXT_SWITCHES,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER,
		.sample_regs_user = 1,
		.sample_id_all = 1,
	};

	story->events[which] = metadata_add_event(metadata, name, &attr);
	story->events[which]->role = cast[which].role;
	metadata_add_id(metadata, story->events[which], which + 1);
	if (system)
		metadata_add_format(metadata, system, format);
	free(name);
	free(format);
}

void story_open(struct story *story, unsigned events)
{
	static const struct source_ops ops = { .next = next_batch, .release = release_batch };

	*story = (struct story){ .source = { .ops = &ops, .metadata = metadata_new() } };
	story->source.metadata->arch = mem_strdup("x86_64");
	story->source.metadata->long_size = 8;
	for (int i = 0; i < STORY_EVENTS; i++)
		if (events & WITH(i))
			add_event(story, i);
}

void story_close(struct story *story)
{
	session_free(story->session);
	metadata_free(story->source.metadata);
	notices_release(&story->notices);
	vec_release(&story->threads);
	out_release(&story->records);
	out_release(&story->heard);
}

static const struct event_desc *any_event(const struct story *story)
{
	return story->source.metadata->events.items[0];
}

static struct sample_id id_of(const struct story *story, const struct event_desc *event, u64 time,
			      s32 tid)
{
	return (struct sample_id){
		.pid = story->pid ?: tid, .tid = tid, .time = time, .id = event->ids.items[0]
	};
}

/* A payload is 4 short of a multiple of 8, for the size that leads it. */
static void tell(struct story *story, enum story_event which, u64 time, s32 tid, const u64 words[9])
{
	const struct event_desc *event = story->events[which];
	const u64 register_value = 0;
	struct sample_record sample = {
		.id = id_of(story, event, time, tid),
		.raw = { (const u8 *)words, 9 * sizeof(u64) - 4 },
		.regs = { story->compat ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64, 1,
			  &register_value },
	};

	assert_true(sample_encode(&story->records, &event->attr, &sample));
}

void tell_enter(struct story *story, u64 time, s32 tid, long number, u64 first_argument)
{
	tell(story, RAW_ENTER, time, tid, (u64[9]){ 0, number, first_argument, 0x1000 });
}

void tell_exit(struct story *story, u64 time, s32 tid, long number, long result)
{
	tell(story, RAW_EXIT, time, tid, (u64[9]){ 0, number, result });
}

void tell_path(struct story *story, u64 time, s32 tid, const char *path)
{
	u64 words[9] = { 0, 257, 0, 0x1000, (strlen(path) + 1) << 16 | 5 * sizeof(u64) };

	memcpy(words + 5, path, strlen(path) + 1);
	tell(story, OPENAT_ENTER, time, tid, words);
}

void tell_request(struct story *story, enum story_event event, u64 time, s32 tid, u64 sector)
{
	tell(story, event, time, tid, (u64[9]){ 0, sector, 'R' });
}

void tell_sample(struct story *story, enum story_event event, u64 time, s32 tid)
{
	tell(story, event, time, tid, (u64[9]){ 0 });
}

void tell_switch(struct story *story, u64 time, s32 tid, u16 misc)
{
	struct sample_id id = id_of(story, any_event(story), time, tid);

	record_end_with_id(&story->records, record_begin(&story->records, PERF_RECORD_SWITCH, misc),
			   &any_event(story)->attr, &id);
}

void tell_task(struct story *story, u32 type, u64 time, s32 tid)
{
	struct sample_id id = id_of(story, any_event(story), time, tid);

	task_encode(&story->records, type, &(struct task_record){ id.pid, 1, tid, 1, time, false },
		    &any_event(story)->attr, &id);
}

void tell_exec(struct story *story, u64 time, s32 pid)
{
	struct sample_id id = id_of(story, any_event(story), time, pid);

	comm_encode(&story->records, &(struct comm_record){ pid, pid, true, "new" },
		    &any_event(story)->attr, &id);
}

static void hear(struct sink *sink, const struct sample *sample)
{
	static const char *const extents[] = {
		"", " unfinished", " late", " throughout", " no-return", " end-lost", " end-only"
	};
	static const char *const states[] = { "running", "blocked", "preempted" };
	struct outbuf *out = &container_of(sink, struct story, sink)->heard;
	struct call_entry call = { .format = sample->start.format, .raw = sample->start.raw };
	struct field_text path;

	out_printf(out, "%d %s", sample->tid,
		   sample->type->has_results   ? sample->syscall->name
		   : sample->type->may_overlap ? "span"
					       : states[sample->state]);
	if (sample->type->has_waits && sample->syscall)
		out_printf(out, " in %s", sample->syscall->name);
	if (call_string(&call, 1, &path))
		out_printf(out, " %.*s", (int)path.size, path.text);
	else if (sample_file(sample))
		out_printf(out, " <%s>", sample_file(sample));
	if (sample->has_ret)
		out_printf(out, " = %lld", sample->ret);
	out_printf(out, " %llu%s\n", sample->duration, extents[sample->extent]);
}

void story_load(struct story *story)
{
	if (!story->session)
		assert_null(session_from_source(&story->source, &story->options, &story->notices,
						&story->session));
}

const char *story_items(struct story *story)
{
	struct query *query;

	story_load(story);
	story->sink = (struct sink){ .sample = hear, .wants_files = true };
	assert_null(query_new(story->session, &story->selection, &story->sink, &query));
	assert_null(query_run(query));
	query_quality(query, &story->quality);
	vec_for_each(thread, &query_summary(query)->threads)
		vec_push(&story->threads, *thread);
	query_free(query);
	return out_cstr(&story->heard);
}
