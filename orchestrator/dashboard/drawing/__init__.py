"""From a page's data to charts, maps and annotated source.

In a chart's specification, users' text is only ever a value or a title: never the name of a field,
and never part of an expression.
"""
