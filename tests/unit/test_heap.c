#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "allocator/block.h"
#include "allocator/run.h"
#include "tests/bench/random.h"

#define MIB ((size_t)1 << 20)

static void each_size_gets_the_smallest_class_that_holds_it(void **state)
{
    (void)state;
    for (size_t size = 1; size <= SMALL_MAX; size++) {
        unsigned size_class = class_of(size);
        assert_true(is_small(size_class));
        assert_in_range(size, class_size(size_class - 1) + 1, class_size(size_class));
        assert_true(class_size(size_class) - size < larger(GRANULE, size / 8));
        assert_int_equal(class_size(size_class) % (size & -size), 0);
    }
    assert_int_equal(class_of(SMALL_MAX), CLASS_COUNT - 1);
}

/* The published vector for the key 00..0f and the message 00..07. */
static void the_hash_is_siphash(void **state)
{
    (void)state;
    const uint64_t secret[] = {0x0706050403020100, 0x0f0e0d0c0b0a0908};
    assert_int_equal(heap_key_hash(secret, 0x0706050403020100), 0x93f5f5799a932462);
}

static void a_link_is_bound_to_its_bits_its_slot_and_its_key(void **state)
{
    (void)state;
    const struct link_key key = {0x243f6a8885a308d3, 0xa4093822299f31d1};
    const struct link_key other = {0x13198a2e03707344, 0x882efa98ec4e6c89};
    const uint64_t most = UNIT / GRANULE;
    for (uint64_t next = 0; next <= most; next++) {
        const char *slot = (char *)0x300000000000 + next * GRANULE;
        uint64_t link = link_encode(&key, slot, next);
        assert_int_equal(link_decode(&key, slot, link), next);
        assert_true(link_decode(&other, slot, link) > most);
        assert_true(link_decode(&key, slot + GRANULE, link) > most);
        for (int byte = 0; byte < 8; byte++)
            for (uint64_t change = 1; change < 256; change++)
                assert_true(link_decode(&key, slot, link ^ change << 8 * byte) > most);
    }
}

static void a_block_never_shows_its_link(void **state)
{
    (void)state;
    for (unsigned size_class = 1; size_class < CLASS_COUNT; size_class++) {
        uint64_t *blocks[3 * CACHE_SLOTS];
        for (int pass = 0; pass < 2; pass++) {
            for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
                blocks[i] = heap_alloc(class_size(size_class));
                assert_int_equal(*blocks[i], 0);
            }
            for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
                heap_free(blocks[i]);
        }
    }
    heap_trim();
    assert_int_equal(heap.used_units, 0);
}

static void *batch[20 * DEEP_SLOTS];

static void allocate_batch(size_t length, size_t size)
{
    for (size_t i = 0; i < length; i++)
        batch[i] = heap_alloc(size);
}

static void free_batch_shuffled(size_t length)
{
    for (uint64_t random = 1; length; length--) {
        size_t place = random_below(&random, length);
        heap_free(batch[place]);
        batch[place] = batch[length - 1];
    }
}

static void swing(size_t length, size_t size)
{
    for (size_t done = 0; done < 3 * (size_t)DEEP_SLOTS; done += length) {
        allocate_batch(length, size);
        free_batch_shuffled(length);
    }
}

static void the_deep_row_follows_the_class_that_swings(void **state)
{
    (void)state;
    size_t lent_bytes = heap.now->lent_bytes;
    swing(CACHE_SLOTS, 64);
    assert_null(heap_self->deep_bin);
    swing(DEEP_SLOTS + 100, 64);
    assert_null(heap_self->deep_bin);
    for (size_t size = 64; size <= 4096; size *= 8) {
        swing(500, size);
        assert_ptr_equal(heap_self->deep_bin, &heap_self->bins[class_of(size)]);
        assert_in_range(heap_self->deep_bin->top - heap_self->deep_row, 500, 500 + CACHE_SLOTS);
    }
    heap_trim();
    assert_null(heap_self->deep_bin);
    assert_int_equal(heap.used_units, 0);
    assert_int_equal(heap.now->lent_bytes, lent_bytes);
}

static void the_deep_row_is_given_up_before_the_heap_grows(void **state)
{
    (void)state;
    for (size_t size = 5000; size < 2 * MIB; size *= 300) {
        swing(500, 4096);
        assert_true(heap.used_units >= MIB / UNIT);
        heap_free(heap_alloc(size));
        assert_in_range(heap.used_units, 0, heap_run_units(4096) + heap_run_units(5120));
        heap_trim();
    }
}

/* Left full, the row would hold a slot of every run. */
static void the_deep_row_does_not_keep_runs_from_emptying(void **state)
{
    (void)state;
    size_t length = sizeof batch / sizeof *batch;
    swing(500, 64);
    assert_non_null(heap_self->deep_bin);
    allocate_batch(length, 64);
    free_batch_shuffled(length);
    assert_in_range(heap.used_units, 1, CACHE_SLOTS + 1);
    heap_trim();
}

static void free_neighbours_merge_and_are_zeroed_again(void **state)
{
    (void)state;
    char *blocks[4];
    for (int i = 0; i < 4; i++)
        blocks[i] = memset(heap_alloc(MIB), 1, MIB);
    heap_free(blocks[0]);
    heap_free(blocks[2]);
    heap_free(blocks[1]);
    char *merged = heap_alloc_zeroed(3 * MIB);
    assert_ptr_equal(merged, blocks[0]);
    assert_null(memchr(merged, 1, 3 * MIB));
    heap_free(merged);
    heap_free(blocks[3]);
}

static void a_large_block_grows_and_shrinks_in_place(void **state)
{
    (void)state;
    char *block = heap_alloc(MIB);
    assert_ptr_equal(heap_resize(block, 100 * MIB), block);
    assert_ptr_equal(heap_resize(block, 2 * MIB), block);
    assert_int_equal(heap_block_size(block), 2 * MIB);
    heap_free(block);
}

/* More blocks than there can be holes, written at their ends, and large enough to be unmapped. */
static void unmapped_spans_come_back_as_zeros(void **state)
{
    (void)state;
    enum { PLACES = 6 * HOLES_MAX };
    char *blocks[PLACES] = {0};
    uint64_t random = 1;
    size_t most_holes = 0;
    heap_use_huge_pages(false);
    for (size_t step = 0; step < 3000; step++) {
        char **block = &blocks[step < PLACES ? step : random_below(&random, PLACES)];
        if (*block) {
            assert_int_equal(**block + (*block)[heap_block_size(*block) - 1], 2);
            heap_free(*block);
            *block = NULL;
            most_holes = larger(most_holes, heap.holes.count);
            continue;
        }
        *block = heap_alloc_zeroed(32 * MIB + random_below(&random, 2 * MIB));
        assert_non_null(*block);
        assert_int_equal((**block)++ + (*block)[heap_block_size(*block) - 1]++, 0);
    }
    assert_int_equal(most_holes, HOLES_MAX);
    for (int place = 0; place < PLACES; place++)
        heap_free(blocks[place]);
    assert_int_equal(heap.holes.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_size_gets_the_smallest_class_that_holds_it),
        cmocka_unit_test(the_hash_is_siphash),
        cmocka_unit_test(a_link_is_bound_to_its_bits_its_slot_and_its_key),
        cmocka_unit_test(a_block_never_shows_its_link),
        cmocka_unit_test(the_deep_row_follows_the_class_that_swings),
        cmocka_unit_test(the_deep_row_does_not_keep_runs_from_emptying),
        cmocka_unit_test(the_deep_row_is_given_up_before_the_heap_grows),
        cmocka_unit_test(free_neighbours_merge_and_are_zeroed_again),
        cmocka_unit_test(a_large_block_grows_and_shrinks_in_place),
        cmocka_unit_test(unmapped_spans_come_back_as_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
