#include "ipc/rights.h"

#include <string.h>

void rights_expect(struct msghdr *packet, union rights *room, size_t count)
{
    packet->msg_control = room;
    /* The length leaves out the padding, in which the kernel would put one more descriptor. */
    packet->msg_controllen = CMSG_LEN(count * sizeof(int));
}

void rights_attach(struct msghdr *packet, union rights *room, const int *fds, size_t count)
{
    rights_expect(packet, room, count);
    room->header.cmsg_len = packet->msg_controllen;
    room->header.cmsg_level = SOL_SOCKET;
    room->header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&room->header), fds, count * sizeof *fds);
}

bool rights_take(const struct msghdr *packet, int *fds)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(packet);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return false;
    memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
    return true;
}
