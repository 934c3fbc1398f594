"""Judging workflows on real donors and real effects. docs/replication.md defines the measures."""
