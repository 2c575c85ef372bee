/* Turns a share of a recording into times. */
#include "cmd/time_share.h"

struct span {
	struct sink sink;
	u64 first, last;
};

static void widen(struct sink *sink, const struct sample *sample)
{
	struct span *span = container_of(sink, struct span, sink);

	span->first = MIN(span->first, sample->time);
	span->last =
		MAX(span->last, sample->time + (sample->type->has_waits ? sample->duration : 0));
}

static bool parse_shares(const char *text, double *from, double *to)
{
	char *end;

	*from = 0;
	*to = strtod(text, &end);
	if (end == text || *end++ != '%')
		return false;
	end += strspn(end, " ");
	if (*end == '/') {
		*from = *to * (double)(strtol(end + 1, &end, 10) - 1);
		*to += *from;
	} else if (*end == '-') {
		*from = *to;
		*to = strtod(end + 1, &end);
		if (*end++ != '%')
			return false;
	}
	return !end[strspn(end, " \r\n")] && *from >= 0 && *from < *to && *to <= 100.000001;
}

struct error *time_share_resolve(struct session *session, const char *text, char **window)
{
	struct span span = { { .sample = widen }, .first = UINT64_MAX };
	struct query *query = NULL;
	struct error *error;
	double from, to, percent;

	if (!parse_shares(text, &from, &to))
		return error_remedy(error_usage("'%s' is not one part of the recording", text),
				    "write 10%%-20%%, or 10%%/2 for the second tenth");
	if (!session_can_rescan(session) || session_input_count(session) > 1)
		return error_remedy(error_usage("a percentage needs one file, to be read twice"),
				    "give times from the start, as in +1s,+2s");
	error = query_new(session, &(struct selection){ 0 }, &span.sink, &query)
			?: query_run(query);
	query_free(query);
	span.first = MIN(span.first, span.last);
	percent = (double)(span.last - span.first) / 100;
	/* A window has both its ends, and a sample must not be in two neighbouring parts. */
	*window = mem_printf("%lluns,%lluns", span.first + (u64)(from * percent) + (from > 0),
			     to < 100 ? span.first + (u64)(to * percent) : span.last);
	return error;
}
