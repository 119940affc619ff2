"""How every benchmark reports: the machine, then each figure beside its limit."""

from workers.process.machine import this_machine


def print_machine():
    machine = this_machine()
    print(f"{machine.cpu}, {machine.cores} cores, {machine.memory_bytes / 2**30:.0f} GiB\n")


def report(name, value, unit="", at_most=None, at_least=None):
    verdict = ""
    if at_most is not None:
        verdict = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{name:58} {value:10.4g} {unit:4} {verdict}".rstrip(), flush=True)
