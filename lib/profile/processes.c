/* Follows forks, execs and exits, and adds up each process's CPU samples. */
#include "tpprof/profile/processes.h"

#define NO_NODE SIZE_MAX

struct process_node {
	struct process_row row;
	size_t parent, first_child, next_sibling;
	u64 ended;
	bool is_selected;
};

struct tree_builder {
	struct sink sink;
	VEC(struct process_node) nodes;
	struct map latest; /* by pid: an index in @nodes, plus 1 */
	u32 cpu_event;     /* the first that measures CPU time: a second would count it twice */
};

static struct tree_builder *builder_of(struct sink *sink)
{
	return container_of(sink, struct tree_builder, sink);
}

static size_t find_node(const struct tree_builder *builder, s32 pid)
{
	const struct map_slot *slot = map_find(&builder->latest, (u32)pid);

	return slot ? slot->number - 1 : NO_NODE;
}

static struct process_node *node_of(struct tree_builder *builder, s32 pid, u64 time, bool is_new)
{
	if (!is_new && find_node(builder, pid) != NO_NODE)
		return &builder->nodes.items[find_node(builder, pid)];
	vec_push(&builder->nodes,
		 (struct process_node){
			 { pid, .start = time, .began_earlier = !is_new, .is_running = true },
			 NO_NODE,
			 NO_NODE,
			 .next_sibling = NO_NODE });
	map_insert(&builder->latest, (u32)pid)->number = builder->nodes.count;
	return &vec_last(&builder->nodes);
}

static void take_record(struct sink *sink, UNUSED struct replay *replay,
			const struct replay_record *record)
{
	const struct sample_id *id = &record->sample.id;
	struct tree_builder *builder = builder_of(sink);
	const struct record *header = record->header;
	bool is_fork = header->type == PERF_RECORD_FORK, is_born = false;
	struct task_record task = { 0 };
	size_t parent = NO_NODE;
	struct process_node *node;

	if (id->pid <= 0 || id->pid != id->tid ||
	    (!is_fork && header->type != PERF_RECORD_COMM && header->type != RECORD_PROCESS))
		return;
	if (header->type == RECORD_PROCESS && find_node(builder, id->pid) == NO_NODE)
		return;
	if (is_fork && task_decode(header, &task) && !task.existing && task.time) {
		is_born = true;
		parent = find_node(builder, task.parent_pid);
	}
	/* The command of a recording is first seen at its exec. */
	if (header->type == PERF_RECORD_COMM && header->misc & PERF_RECORD_MISC_COMM_EXEC)
		is_born = find_node(builder, id->pid) == NO_NODE;
	node = node_of(builder, id->pid, id->time, is_born);
	if (is_born)
		node->parent = parent;
	node->row.comm = record->comm;
	node->row.ppid = record->process->ppid;
	node->row.cmdline = record->process->cmdline;
	node->row.cgroup = record->process->cgroup;
}

/* A counter such as cycles, sampled at a frequency, gives about that many samples a CPU second. */
static u64 cpu_time_of(const struct sample *sample)
{
	const struct perf_event_attr *attr = sample->record ? &sample->record->event->attr : NULL;

	if (sample->type->has_thread_times || !sample->type->has_durations) {
		if (sample->state != STATE_RUNNING)
			return 0;
		if (!sample->duration && attr && attr->freq && attr->sample_freq &&
		    attr->type == PERF_TYPE_HARDWARE &&
		    (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES)
			return NSEC_PER_SEC / attr->sample_freq;
		return sample->duration;
	}
	return 0;
}

static void take_sample(struct sink *sink, const struct sample *sample)
{
	struct tree_builder *builder = builder_of(sink);
	size_t index = find_node(builder, sample->pid);
	u64 time = cpu_time_of(sample);

	if (index == NO_NODE)
		return;
	if (time && builder->cpu_event == NO_EVENT)
		builder->cpu_event = sample->event;
	builder->nodes.items[index].is_selected = true;
	if (sample->event == builder->cpu_event)
		builder->nodes.items[index].row.cpu_time += time;
}

static void take_event(struct sink *sink, const struct process_event *event)
{
	struct tree_builder *builder = builder_of(sink);
	size_t index = find_node(builder, event->pid);

	if (event->siginfo.size || index == NO_NODE)
		return;
	builder->nodes.items[index].ended = event->time;
	builder->nodes.items[index].row.is_running = false;
	builder->nodes.items[index].row.end = event->end;
}

/* Those that were already running are listed in any order, so they find their parents last. */
static void find_older_parents(struct tree_builder *builder)
{
	AUTO(map_release) struct map older = { 0 };
	struct process_node *nodes = builder->nodes.items;

	for (size_t i = 0; i < builder->nodes.count; i++)
		if (nodes[i].row.began_earlier)
			map_insert(&older, (u32)nodes[i].row.pid)->number = i;
	for (size_t i = 0; i < builder->nodes.count; i++) {
		const struct map_slot *slot = map_find(&older, (u32)nodes[i].row.ppid);
		size_t above = slot && nodes[i].row.began_earlier ? slot->number : i;

		/* A damaged file could make a process its own ancestor. */
		while (above != NO_NODE && above != i)
			above = nodes[above].parent;
		if (above == NO_NODE)
			nodes[i].parent = slot->number;
	}
}

/* Returns the first root. */
static size_t link_nodes(struct tree_builder *builder, bool keeps_all)
{
	struct process_node *nodes = builder->nodes.items;
	size_t roots = NO_NODE;

	find_older_parents(builder);
	for (size_t i = 0; i < builder->nodes.count; i++)
		for (size_t up = nodes[i].parent;
		     nodes[i].is_selected && up != NO_NODE && !nodes[up].is_selected;
		     up = nodes[up].parent)
			nodes[up].is_selected = true;
	for (size_t i = builder->nodes.count; i--;) {
		size_t *first =
			nodes[i].parent == NO_NODE ? &roots : &nodes[nodes[i].parent].first_child;

		if (!keeps_all && !nodes[i].is_selected)
			continue;
		nodes[i].next_sibling = *first;
		*first = i;
	}
	return roots;
}

static void list_rows(const struct process_node *nodes, size_t at,
		      const struct query_summary *summary, struct process_tree *tree)
{
	for (u32 depth = 0; at != NO_NODE;) {
		struct process_row row = nodes[at].row;
		u64 start = row.began_earlier ? summary->first_time
					      : MAX(row.start, summary->first_time);
		u64 end = row.is_running ? summary->last_time : nodes[at].ended;

		row.depth = depth;
		row.start = start - summary->first_time;
		row.elapsed = end - MIN(start, end);
		vec_push(&tree->rows, row);
		if (nodes[at].first_child != NO_NODE) {
			at = nodes[at].first_child;
			depth++;
			continue;
		}
		for (; depth && nodes[at].next_sibling == NO_NODE; depth--)
			at = nodes[at].parent;
		at = nodes[at].next_sibling;
	}
}

struct error *process_tree_read(struct session *session, const struct selection *selection,
				struct process_tree *tree)
{
	struct tree_builder builder = {
		.sink = { take_sample, .record = take_record, .process_event = take_event },
		.cpu_event = NO_EVENT,
	};
	bool keeps_all = !memcmp(selection, &(struct selection){ 0 }, sizeof(*selection));
	struct query *query;
	struct error *error = query_new(session, selection, &builder.sink, &query);

	error = error ?: query_run(query);
	if (!error) {
		list_rows(builder.nodes.items, link_nodes(&builder, keeps_all),
			  query_summary(query), tree);
		tree->has_cpu_time = builder.cpu_event != NO_EVENT;
		query_quality(query, &tree->quality);
	}
	query_free(query);
	vec_release(&builder.nodes);
	map_release(&builder.latest);
	return error;
}

void process_tree_release(struct process_tree *tree)
{
	vec_release(&tree->rows);
}
