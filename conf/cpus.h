#pragma once

/* How many CPUs this process can keep busy, given its affinity and the quotas of its cgroups: from
 * 1 to `most`. */
unsigned cpus_usable(unsigned most);
