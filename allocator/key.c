#include "allocator/key.h"

#include <string.h>

#include "allocator/layout.h"

static uint64_t rotate(uint64_t word, int bits)
{
    return word << bits | word >> (64 - bits);
}

static inline void sip_rounds(uint64_t v[4], int rounds)
{
    while (rounds--) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate(v[1], 13) ^ v[0];
        v[3] = rotate(v[3], 16) ^ v[2];
        v[2] += v[1];
        v[0] = rotate(v[0], 32) + v[3];
        v[1] = rotate(v[1], 17) ^ v[2];
        v[3] = rotate(v[3], 21) ^ v[0];
        v[2] = rotate(v[2], 32);
    }
}

uint64_t heap_key_hash(const uint64_t secret[2], uint64_t word)
{
    uint64_t v[4] = {secret[0] ^ 0x736f6d6570736575, secret[1] ^ 0x646f72616e646f6d,
                     secret[0] ^ 0x6c7967656e657261, secret[1] ^ 0x7465646279746573};
    const uint64_t blocks[] = {word, (uint64_t)sizeof word << 56};
    for (int block = 0; block < 2; block++) {
        v[3] ^= blocks[block];
        sip_rounds(v, 2);
        v[0] ^= blocks[block];
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

void heap_key_renew(void)
{
    for (int age = KEYS_KEPT - 1; age > 0; age--)
        heap.keys[age] = heap.keys[age - 1];
    heap.keys[0].epoch++;
    heap_os_random(heap.keys[0].secret, sizeof heap.keys[0].secret);
}

void heap_key_forget(void)
{
    memset(&heap.keys[1], 0, sizeof heap.keys - sizeof heap.keys[0]);
}

uint32_t heap_key_epoch(void)
{
    return heap.keys[0].epoch;
}

uint64_t heap_key_id(void)
{
    return heap_key_hash(heap.keys[0].secret, UINT64_MAX);
}

static struct link_key derive(const struct process_key *from, uint64_t size_class)
{
    /* The factor's end bits are set so that both halves of the product depend on the slot. */
    return (struct link_key){
        .mask = heap_key_hash(from->secret, 2 * size_class),
        .factor = heap_key_hash(from->secret, 2 * size_class + 1) | UINT64_C(1) << 63 | 1,
    };
}

struct link_key heap_key_for(unsigned size_class)
{
    return derive(&heap.keys[0], size_class);
}

bool heap_key_recall(uint32_t epoch, unsigned size_class, struct link_key *key)
{
    for (int age = 0; age < KEYS_KEPT; age++) {
        if (heap.keys[age].epoch == epoch) {
            *key = derive(&heap.keys[age], size_class);
            return true;
        }
    }
    return false;
}
