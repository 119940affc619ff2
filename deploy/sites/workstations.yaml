# Machines that share a folder, and have no scheduler.
hosts: [ada, grace, fran]
time: 10h
