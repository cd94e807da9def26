/* The objects that a walk through an interpreter's memory has met.
 *
 * It has one bit for each 16 bytes of the address space, since no object is smaller. The bits are
 * in mappings that take memory only where objects lie. They are no part of the heap, so they leave
 * no hole in it, and all of them go back to the system afterwards. */
#pragma once

struct address_set;

enum address_set_answer { ADDRESS_SET_NEW, ADDRESS_SET_KNOWN, ADDRESS_SET_NO_MEMORY };

/* An empty set, or NULL when there is no memory. */
struct address_set *address_set_new(void);
void address_set_free(struct address_set *set);

enum address_set_answer address_set_add(struct address_set *set, const void *object);
