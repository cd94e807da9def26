/* Any bytes from a worker: as a message on its socket, and as writes to its channel between the
 * broker's reads. What passes the checks must be what the worker had sealed. */
#include "ipc/channel.h"
#include "ipc/frame.h"
#include "ipc/message.h"

#include <assert.h>
#include <sys/socket.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { POSITIONS_SIZE = 192, MAX_PAYLOAD = 64 };

static void check_message(const uint8_t *data, size_t size)
{
    static int pair[2];
    if (!pair[1])
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair);
    struct message_received received;
    if (send(pair[1], data, size, 0) < 0 || message_receive(pair[0], &received, NULL) != MESSAGE_OK)
        return;
    assert(received.message.type && received.message.type < MESSAGE_TYPES);
    assert(strlen(received.text) <= size - sizeof received.message);
}

/* Each byte of the payload is its size, so the reader can tell what was sealed. */
static void publish_frame(struct channel *worker, uint32_t size)
{
    char payload[MAX_PAYLOAD];
    struct frame frame = {.size = size, .number = size};
    memset(payload, (int)size, size);
    frame_seal(&frame, payload);
    if (channel_room(worker) < sizeof frame + size)
        return;
    channel_write(worker, &frame, sizeof frame);
    channel_write(worker, payload, size);
    channel_publish(worker);
}

static void collect(struct channel *broker, struct buffer *inbox)
{
    assert(channel_room(broker) <= CHANNEL_RING_SIZE);
    size_t arrived = channel_read(broker, inbox);
    assert(arrived <= CHANNEL_RING_SIZE);
    for (struct frame frame; frame_peek(inbox, MAX_PAYLOAD, &frame) == RESP_COMPLETE;) {
        assert(frame.number == frame.size);
        for (size_t i = 0; i < frame.size; i++)
            assert(buffer_bytes(inbox)[sizeof frame + i] == (char)frame.size);
        buffer_consume(inbox, sizeof frame + frame.size);
    }
}

static void check_channel(const uint8_t *data, size_t size)
{
    struct channel broker, worker;
    struct buffer inbox = {0};
    int fd = channel_create(&broker);
    channel_attach(&worker, fd);
    close(fd);
    uint8_t *shared = (uint8_t *)worker.shared;
    for (const uint8_t *step = data; step + 3 <= data + size && inbox.end < (1 << 20); step += 3) {
        switch (step[0] % 6) {
        case 0:
            publish_frame(&worker, 1 + step[1] % MAX_PAYLOAD);
            break;
        case 1:
            shared[step[1] % POSITIONS_SIZE] = step[2];
            break;
        case 2:
            shared[POSITIONS_SIZE + CHANNEL_RING_SIZE + step[1]] = step[2];
            break;
        case 3:
            channel_start_job(&worker, step[1]);
            break;
        case 4: {
            uint32_t end = (uint32_t)step[1] + step[2];
            uint32_t first = channel_take_back(&broker, step[1], end);
            assert(first >= step[1] && first <= end);
            break;
        }
        default:
            collect(&broker, &inbox);
        }
    }
    buffer_free(&inbox);
    channel_close(&broker);
    channel_close(&worker);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_message(data, size);
    check_channel(data, size);
    return 0;
}
