# Only SQL that is known to read. A read-only database role is the real boundary.
rules:
  - name: sql-read-only
    when: statements.exists(s, !s.reads)
    deny: Run only SQL that reads, such as SELECT, SHOW and EXPLAIN.
  # To allow a function of your own: s.routines.exists(f, f != "order_total")
  - name: sql-read-only/functions
    when: statements.exists(s, size(s.routines) > 0)
    deny: Call only built-in SQL functions that are known to read.
