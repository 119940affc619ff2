! One loop that threads share, and one that they do not. Usage: N
program threaded
  use mpi
  !$ use omp_lib
  implicit none
  character(len=20) :: word
  integer :: n, i, error
  real(8) :: a, b

  call mpi_init(error)
  call get_command_argument(1, word)
  read (word, *) n
  a = 1; b = 1
  !$OMP PARALLEL DO &
  !$OMP reduction(+:a)
  ! each thread has its own a
  do i = 1, n
    a = a + 1d0 / i
  end do
  !$omp end parallel do
  do i = 1, n
    b = b + 1d0 / i
  end do
  print *, a, b
  call mpi_finalize(error)
end program
