! Diffusion on a grid of ranks. Usage: plate [-v] CELLS STEPS
module grid
  use mpi
  implicit none
  integer :: n, steps, comm, rank, ranks, dims(2) = 0, error
  integer, allocatable :: extent(:)
end module

program plate
  use grid
  implicit none
  character(len=20) :: word
  integer :: first, step, status, column, up, down, left, right, requests(2)
  real(8), allocatable :: u(:,:), v(:,:)
  real(8) :: total

  call mpi_init(error)
  call mpi_comm_rank(MPI_COMM_WORLD, rank, error)
  call mpi_comm_size(MPI_COMM_WORLD, ranks, error)
  if (rank == 0) then
    if (command_argument_count() < 2) then
      print *, 'give cells and steps'
      stop 1
    end if
    call get_command_argument(1, word)
    first = merge(2, 1, trim(word) == '-v')
    call get_command_argument(first, word)
    read (word, *) n
    call get_command_argument(first + 1, word)
    read (word, '(i10)') steps
    open (7, file='steps.in', status='old', iostat=status)
    if (status == 0) read (7, *) steps
    open (8, file='log')
    close (8)
    open (8, file='log', status='old', iostat=status)
    if (status /= 0) stop 2
  end if
  call mpi_bcast(n, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  call mpi_bcast(steps, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
  call mpi_dims_create(ranks, 2, dims, error)
  call mpi_cart_create(MPI_COMM_WORLD, 2, dims, [.true., .false.], .false., comm, error)
  call mpi_cart_shift(comm, 0, 1, up, down, error)
  call mpi_cart_shift(comm, 1, 1, left, right, error)
  extent = n / dims
  allocate (u(0:extent(1) + 1, 0:extent(2) + 1), stat=status)
  if (status /= 0) stop
  u = rank
  v = u
  call mpi_type_contiguous(size(v, 1), MPI_DOUBLE_PRECISION, column, error)
  call mpi_type_commit(column, error)
  do step = 1, steps
    call mpi_irecv(v(0, 0), 1, column, left, 1, comm, requests(1), error)
    call mpi_isend(u(0, extent(2)), 1, column, right, 1, comm, requests(2), error)
    call mpi_waitall(2, requests, MPI_STATUSES_IGNORE, error)
    call mpi_sendrecv(u(1, :), size(u, 2), MPI_REAL8, up, 2, v(0, :), size(v, 2), MPI_REAL8, &
                      down, 2, comm, MPI_STATUS_IGNORE, error)
    u = (u + v) / 2
    if (mod(step, 2**dims(2) - 1) == 0) call add_up(sum(u), total)
  end do
  call mpi_finalize(error)
end program

subroutine add_up(own, total)
  implicit none
  include 'mpif.h'
  real(8) :: own, total
  integer :: error, ignored
  total = own
  call mpi_allreduce(1, error, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ignored)
  call mpi_allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
end subroutine
