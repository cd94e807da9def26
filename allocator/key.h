/* The process key, the keys derived from it, and the encoding of links. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Encodes the links of one size class. It does not reveal the process key. */
struct link_key {
    uint64_t mask;
    uint64_t factor;
};

/* The first word of a free slot, whatever type the program last gave it. */
typedef uint64_t link_word __attribute__((may_alias));

/* An odd number and its inverse modulo 2^64. They spread a link's few bits over the whole word, so
 * that a change to any part of it decodes out of range. */
#define LINK_SPREAD UINT64_C(0x9e3779b97f4a7c15)
#define LINK_GATHER UINT64_C(0xf1de83e19937733d)

/* XORs the halves of the product. With a 128-bit type gcc would tie up two more registers, which
 * the fast paths would have to save. */
static inline uint64_t folded_product(uint64_t a, uint64_t b)
{
#ifdef __x86_64__
    uint64_t high;
    __asm__("mulq %2" : "+a"(a), "=d"(high) : "rm"(b) : "cc");
    return a ^ high;
#else
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#endif
}

/* `next` is one more than the index of the run's next free slot, or 0 for none. */
static inline uint64_t link_encode(const struct link_key *key, const void *slot, uint64_t next)
{
    return folded_product((uintptr_t)slot ^ key->mask, key->factor) ^ next * LINK_SPREAD;
}

static inline uint64_t link_decode(const struct link_key *key, const void *slot, uint64_t link)
{
    return (link ^ link_encode(key, slot, 0)) * LINK_GATHER;
}

/* SipHash-2-4 of one word. */
uint64_t heap_key_hash(const uint64_t secret[2], uint64_t word);

/* Draws a new process key, which starts a new epoch. The last two are remembered. */
void heap_key_renew(void);
/* Erases every key but the current one. */
void heap_key_forget(void);
uint32_t heap_key_epoch(void);
uint64_t heap_key_id(void);

struct link_key heap_key_for(unsigned size_class);
/* The key of a class in `epoch`. False if it has been erased. */
bool heap_key_recall(uint32_t epoch, unsigned size_class, struct link_key *key);
