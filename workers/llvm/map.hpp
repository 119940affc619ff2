// A hash map from an address or a number other than zero, kept in one array. A walk over IR looks
// up every value that it meets, and `std::unordered_map` would spend a third of its time on that.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

// A reference to an item lasts only until the next one is added.
template <typename Key, typename Item> class Map {
  public:
    Item *find(Key key) {
        if (slots.empty()) return nullptr;
        Slot &slot = slot_for(key);
        return slot.key ? &slot.item : nullptr;
    }

    Item &operator[](Key key) {
        if (2 * count >= slots.size()) grow();
        Slot &slot = slot_for(key);
        count += !slot.key;
        slot.key = key;
        return slot.item;
    }

  private:
    struct Slot {
        Key key{};
        Item item{};
    };
    std::vector<Slot> slots;
    size_t count = 0;

    Slot &slot_for(Key key) {
        size_t at = uint64_t(key) * 0x9e3779b97f4a7c15 >> 36, mask = slots.size() - 1;
        while (slots[at & mask].key && slots[at & mask].key != key) at++;
        return slots[at & mask];
    }

    void grow() {
        std::vector<Slot> old(slots.empty() ? 32 : 4 * slots.size());
        old.swap(slots);
        for (Slot &slot : old)
            if (slot.key) slot_for(slot.key) = std::move(slot);
    }
};
