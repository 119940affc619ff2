"""From source or IR to constraints.

`inputs` gets each module's IR and its summary. `linker` joins the summaries, and `translate` adds
what needs the whole program: calls, the models of libraries, and the world outside. Last,
`signatures` says which calls may reach which functions.
"""
