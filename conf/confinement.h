/* Tells when the sandbox of a systemd unit may be the cause of a failure. */
#pragma once

/* Returns `cause`, followed by each of the unit's options that is in force and fails in that way,
 * and by where to relax them. Outside systemd it adds nothing. The text lasts until the next call.
 * The probes open files and sockets, so a worker must not call this inside its own sandbox. */
const char *confinement_explain(const char *cause);
