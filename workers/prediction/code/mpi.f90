! Stands in for the MPI library's own module, which only the compiler that made it can read.
module mpi
  implicit none
  include 'mpif.h'
end module
