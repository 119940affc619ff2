/* Things that are due at some time, as a binary heap with room for all that can be due at once. */
typedef struct { double time; int32_t what; } Due;
typedef struct { Due *items; int32_t count; } Agenda;

static int is_before(Due a, Due b) { return a.time < b.time || (a.time == b.time && a.what < b.what); }

static double next_time(const Agenda *agenda) { return agenda->count ? agenda->items[0].time : INFINITY; }

static void put(Agenda *agenda, double time, int32_t what) {
    Due due = {time, what}, *items = agenda->items;
    int at = agenda->count++;
    for (; at && is_before(due, items[(at - 1) / 2]); at = (at - 1) / 2) items[at] = items[(at - 1) / 2];
    items[at] = due;
}

static int32_t take_next(Agenda *agenda) {
    Due *items = agenda->items, first = items[0], moved = items[--agenda->count];
    int at = 0;
    for (int child; (child = 2 * at + 1) < agenda->count; at = child) {
        child += child + 1 < agenda->count && is_before(items[child + 1], items[child]);
        if (!is_before(items[child], moved)) break;
        items[at] = items[child];
    }
    items[at] = moved;
    return first.what;
}
