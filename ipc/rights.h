/* Descriptors that travel with a message on a Unix socket, as SCM_RIGHTS. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

enum { RIGHTS_MAX_FDS = 2 };

/* Room for the control data of one message. It must last until sendmsg or recvmsg has returned. */
union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(RIGHTS_MAX_FDS * sizeof(int))];
};

/* Before sendmsg: adds from 1 to RIGHTS_MAX_FDS descriptors to the packet. */
void rights_attach(struct msghdr *packet, union rights *room, const int *fds, size_t count);

/* Before recvmsg: lets the packet take up to `count` descriptors. The kernel closes any others. */
void rights_expect(struct msghdr *packet, union rights *room, size_t count);

/* After a recvmsg that has succeeded: stores those that came, and returns whether any did. */
bool rights_take(const struct msghdr *packet, int *fds);
