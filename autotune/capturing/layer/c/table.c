// A hash table that only grows, and so needs no lock. Drivers reuse their handles, which keeps it
// small; it also means that every function that makes a handle must overwrite its entry.

#include "layer.h"

enum { BUCKETS = 1 << 16 };

typedef struct Node {
    struct Node *next;
    Word id;
    _Atomic Word value;
} Node;

static Node *_Atomic buckets[BUCKETS];

static Word mix(Word seed, Word word)
{
    Word mixed = (seed ^ word) * 0x9E3779B97F4A7C15u;
    mixed = (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93u;
    return mixed ^ mixed >> 32;
}

Word hash(Word seed, const void *bytes, size_t size)
{
    const unsigned char *next = bytes;
    Word word = 0;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        seed = mix(seed, word);
    }
    for (word = size; size; size--) word = word << 8 | *next++;
    return mix(seed, word);
}

static Word id_of(Table table, Word key) { return mix((Word)table << 56, key); }

static Node *find(Word id)
{
    Node *node = buckets[id % BUCKETS];
    while (node && node->id != id) node = node->next;
    return node;
}

Word recall(Table table, Word key)
{
    Node *node = find(id_of(table, key));
    return node ? node->value : 0;
}

void remember(Table table, Word key, Word value)
{
    const Word id = id_of(table, key);
    Node *node = find(id);
    if (node) {
        node->value = value;
    } else if ((node = malloc(sizeof *node))) {
        *node = (Node){buckets[id % BUCKETS], id, value};
        while (!atomic_compare_exchange_weak(&buckets[id % BUCKETS], &node->next, node)) continue;
    }
}
