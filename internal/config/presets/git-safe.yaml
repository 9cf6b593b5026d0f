# No force push, no deletion of a remote branch, no reset --hard and no clean -f.
rules:
  # A push of +main has the flag --force, and one of :main has --delete.
  - name: git-safe
    when: >-
      commands.exists(c, c.program == "git" && (
        c.subcommand == "push" && !("--dry-run" in c.flags) &&
          c.flags.exists(f, f in ["--force", "--force-with-lease", "--delete", "--mirror", "--prune"]) ||
        c.subcommand == "reset" && "--hard" in c.flags ||
        c.subcommand == "clean" && "--force" in c.flags && !("--dry-run" in c.flags)))
    deny: &advice Do not force a push, delete a remote branch or discard uncommitted work. Use git revert or git stash, or ask the user.
  - name: git-safe/forge
    when: >-
      commands.exists(c, c.program == "gh" && (
        c.subcommand == "repo" && "sync" in c.args && "--force" in c.flags ||
        c.subcommand == "pr" && c.args.size() > 1 && c.args[1] in ["merge", "close"] && c.flags.exists(f, f in ["-d", "--delete-branch"]) ||
        c.subcommand == "api" && c.flags.exists(f, f in ["-X", "--method"]) &&
          c.args.exists(a, a.matches("(?i)^(-X|--method=)?delete$|^force=true$")) &&
          c.args.exists(a, a.contains("/git/refs/"))) ||
        c.program == "curl" && c.args.exists(a, a.matches("(?i)^(-X|--request=)?delete$")) &&
          c.args.exists(a, a.matches("/git/refs/|/repository/branches/")))
    deny: *advice
  # Servers that take options in place of a command line.
  - name: git-safe/tools
    tool: [push, "*git*[pP]ush*", "*git*[rR]eset*", "*git*[cC]lean*", "update_ref*"]
    when: >-
      args.exists(k, args[k] != null && (
        k.matches("(?i)^(force|force_?with_?lease|force_?push|delete|mirror|prune|hard)$") && args[k] != false ||
        k in ["flags", "options"] && type(args[k]) == string && args[k].matches("(^| )(-f|--force|--hard|--delete|--mirror)") ||
        k == "mode" && args[k].matches("(?i)hard") ||
        k.matches("(?i)branch$|^ref(spec)?$") && args[k].matches("^[+]|^:."))) &&
      !args.exists(k, k in ["dry_run", "dryRun"] && args[k] == true)
    deny: *advice
  - name: git-safe/delete-branch
    tool: ["*delete_branch", "*delete_remote_branch", "*delete_ref"]
    when: args.exists(k, k in ["repo", "repository", "project_id", "remote"])
    deny: *advice
