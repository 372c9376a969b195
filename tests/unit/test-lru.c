/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/lru.h"
#include "test.h"

#define N_OBJECTS 24
#define CAPACITY 8

/* Beside its entry, each object has what a slow LRU would keep: a time of last use. */
typedef struct LruTestObject {
        bool present;
        unsigned n_pins;
        int last_use;
        LruEntry entry;
} LruTestObject;

static LruTestObject *object_of(LruEntry *entry) {
        return LRU_OBJECT(entry, LruTestObject, entry);
}

static void mark_absent(LruEntry *entry) {
        assert_true(object_of(entry)->present);
        object_of(entry)->present = false;
}

static LruTestObject *expected_eviction(LruTestObject *objects) {
        LruTestObject *oldest = NULL;
        size_t n = 0;

        for (LruTestObject *o = objects; o < objects + N_OBJECTS; o++) {
                n += o->present;
                if (o->present && o->n_pins == 0 && (!oldest || o->last_use < oldest->last_use))
                        oldest = o;
        }
        return n >= CAPACITY ? oldest : NULL;
}

static void change_at_random(Lru *lru, LruTestObject *object, int now, uint64_t *seed) {
        unsigned choice = test_random(seed) % 8;

        if (choice == 0) {
                lru_remove(lru, &object->entry);
                object->present = false;
        } else if (choice == 1) {
                lru_pin(lru, &object->entry);
                object->n_pins++;
        } else if (choice == 2) {
                lru_make_oldest(lru, &object->entry);
                object->last_use = -now;
        } else if (choice == 3 || object->n_pins == 0) {
                lru_make_newest(lru, &object->entry);
                object->last_use = now;
        } else {
                lru_unpin(lru, &object->entry);
                object->n_pins--;
                object->last_use = now;
        }
}

TEST(agrees_with_times_of_last_use) {
        LruTestObject objects[N_OBJECTS] = {};
        Lru lru = {};
        uint64_t seed = 1;
        unsigned n_evicted = 0;

        for (int now = 1; now < 50000; now++) {
                unsigned i = test_random(&seed) % N_OBJECTS;
                LruTestObject *object = &objects[i];
                LruKey key = { i / 2, i % 2 };

                assert_ptr_equal(object_of(lru_find(&lru, key)), object->present ? object : NULL);
                if (object->present) {
                        change_at_random(&lru, object, now, &seed);
                        continue;
                }

                for (LruEntry *evicted;; n_evicted++) {
                        evicted = lru_evict(&lru, CAPACITY);
                        assert_ptr_equal(object_of(evicted), expected_eviction(objects));
                        if (!evicted)
                                break;
                        mark_absent(evicted);
                }

                *object = (LruTestObject){ .present = true,
                                           .n_pins = test_random(&seed) % 4 == 0,
                                           .last_use = now };
                assert_int_equal(lru_add(&lru, &object->entry, key), 0);
                if (object->n_pins == 0)
                        lru_unpin(&lru, &object->entry);
        }
        assert_true(n_evicted > 1000);

        lru_done(&lru, mark_absent);
        for (size_t i = 0; i < N_OBJECTS; i++)
                assert_false(objects[i].present);
}

TEST(pinned_entries_outgrow_the_capacity) {
        LruTestObject objects[3];
        Lru lru = {};

        for (size_t i = 0; i < ELEMENTSOF(objects); i++) {
                assert_null(lru_evict(&lru, 1));
                objects[i].present = true;
                assert_int_equal(lru_add(&lru, &objects[i].entry, (LruKey){ i }), 0);
        }

        lru_unpin(&lru, &objects[1].entry);
        assert_ptr_equal(lru_evict(&lru, 1), &objects[1].entry);

        lru_done(&lru, mark_absent);
        assert_true(!objects[0].present && objects[1].present && !objects[2].present);
        assert_null(lru_find(&lru, (LruKey){ 0 }));
}

TEST_MAIN(cmocka_unit_test(agrees_with_times_of_last_use),
          cmocka_unit_test(pinned_entries_outgrow_the_capacity))
