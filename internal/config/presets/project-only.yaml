# No change to a file outside the project and the temporary folder.
rules:
  - name: project-only
    when: paths.exists(p, p.changed && !p.in_project && !p.temporary) && project != ""
    deny: Change files only inside the project or the temporary folder.
  - name: project-only/no-project
    when: paths.exists(p, p.changed && !p.temporary) && project == ""
    deny: >-
      This run has no project, so only temporary files may change. Ask the user to name one: start the client in
      the project's folder, or set DECKLOG_PROJECT in the server's environment (over HTTP, the Decklog-Project header).
