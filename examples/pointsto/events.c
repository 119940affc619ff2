/* A small event loop, with the habits that make C hard to follow: tables of handlers, callbacks
 * kept on the heap, an intrusive list and a comparator. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

struct link {
    struct link *next;
};

struct timer {
    int due;
    void (*fire)(void *);
    void *context;
    struct link link;
};

struct device {
    const char *name;
    void (*open)(void);
    void (*close)(void);
};

static void open_disk(void) { puts("disk up"); }
static void close_disk(void) { puts("disk down"); }
static void open_network(void) { puts("network up"); }
static void close_network(void) { puts("network down"); }

static const struct device devices[] = {
    {"disk", open_disk, close_disk},
    {"network", open_network, close_network},
};
static struct link *timers;

static void count(void *total) { ++*(int *)total; }
static void announce(void *text) { puts(text); }

static void schedule(int due, void (*fire)(void *), void *context) {
    struct timer *timer = malloc(sizeof *timer);
    *timer = (struct timer){due, fire, context, {timers}};
    timers = &timer->link;
}

static int by_due(const void *left, const void *right) {
    return (*(struct timer *const *)left)->due - (*(struct timer *const *)right)->due;
}

int main(void) {
    int ticks = 0, waiting = 0;
    struct timer *queue[8];
    for (int at = 0; at < 2; at++) devices[at].open();
    schedule(2, announce, "done");
    schedule(1, count, &ticks);
    for (struct link *link = timers; link; link = link->next)
        queue[waiting++] = container_of(link, struct timer, link);
    qsort(queue, waiting, sizeof *queue, by_due);
    for (int at = 0; at < waiting; at++) queue[at]->fire(queue[at]->context);
    for (int at = 0; at < 2; at++) devices[at].close();
    return ticks != 1;
}
