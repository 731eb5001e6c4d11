"""The report: one page of every verdict, table and figure."""
