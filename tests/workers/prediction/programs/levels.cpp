// Multigrid-like levels in C++: classes, containers, strings and a virtual call.
// Usage: --cells=N --cycles M
#include <mpi.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Exchange {
    virtual ~Exchange() = default;
    virtual void operator()(std::vector<double> &values) const = 0;
};

class Neighbours : public Exchange {
public:
    Neighbours() {
        int rank, ranks;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &ranks);
        if (rank > 0) peers_.push_back(rank - 1);
        if (rank + 1 < ranks) peers_.push_back(rank + 1);
    }

    void operator()(std::vector<double> &values) const override {
        std::vector<double> ghosts(values.size());
        for (int peer : peers_) {
            int depth = std::max<int>(1, values.size() / 8);
            MPI_Sendrecv(values.data(), depth, MPI_DOUBLE, peer, 0, ghosts.data(), depth, MPI_DOUBLE,
                         peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }

private:
    std::vector<int> peers_;
};

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int cells = 64, cycles = 1;
    for (int i = 1; i < argc; ++i) {
        std::string word = argv[i];
        if (word.rfind("--cells=", 0) == 0) cells = std::stoi(word.substr(8));
        else if (word == "--cycles") cycles = std::stoi(argv[++i]);
        else throw std::invalid_argument(word);
    }
    std::unique_ptr<Exchange> exchange(new Neighbours);
    std::vector<std::vector<double>> levels;
    for (int size = cells; size >= 4; size /= 2) levels.emplace_back(size, 1.0);
    for (int cycle = 0; cycle < cycles; ++cycle) {
        for (auto &level : levels) {
            (*exchange)(level);
            for (auto &value : level) value *= 0.5;
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    std::cout << levels[0][0] << std::endl;
    MPI_Finalize();
}
