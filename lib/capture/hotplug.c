/* CPUs that came or went while their events were open. */
#include "channels.h"

#define OFFLINE_TOLERANCE (50 * NSEC_PER_MSEC)

u64 channels_check_hotplug(const struct channels *channels, u64 elapsed)
{
	const struct plan *plan = channels->plan;
	struct cpu_list online = { 0 };
	u64 missed = 0;

	cpus_online(plan->options->kernel, &online);
	vec_for_each(cpu, &online) {
		if (cpu_list_has(&channels->online, *cpu))
			continue;
		notices_add(
			plan->notices,
			"CPU %d came online after recording began, and what ran on it is missing",
			*cpu);
		missed++;
	}
	vec_release(&online);
	if (!plan_sees_all_tasks(plan))
		return missed;
	/* The kernel's two clocks drift apart a little. */
	elapsed -= MIN(elapsed, OFFLINE_TOLERANCE + elapsed / 100);
	vec_for_each(channel, &channels->all) {
		if (!channel->sideband || channel_time_enabled(channels, channel) >= elapsed)
			continue;
		notices_add(plan->notices,
			    "CPU %d went offline while recording, and was not recorded after that "
			    "even if it came back",
			    channel->cpu);
		missed++;
	}
	return missed;
}
