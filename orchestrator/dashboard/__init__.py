"""Pages over the store.

A module in `pages` turns an address and its filters into a document, which is the page's JSON, and
names the template that draws it. `server` answers requests with those pages, and `report` writes
them to files. `actions` holds all that a visitor can change.
"""
