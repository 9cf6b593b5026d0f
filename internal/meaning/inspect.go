package meaning

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// This file knows the programs that only read when they are given the right arguments.

// inspectors read unless they are given one of the flags. One that has
// subcommands must start with one of these, in which a dot joins two words.
var inspectors = map[string]struct{ flags, subcommands words }{
	"rg":        {flags: " --pre --hostname-bin "},
	"ag":        {flags: " --pager "},
	"fd":        {flags: " -x -X --exec --exec-batch "},
	"sort":      {flags: " -o --output --compress-program "},
	"tree":      {flags: " -o -R "},
	"file":      {flags: " -C --compile "},
	"less":      {flags: " -o -O --log-file --LOG-FILE "},
	"bat":       {flags: " --pager --generate-config-file "},
	"base64":    {flags: " -o --output "},
	"ss":        {flags: " -K -D --kill --diag "},
	"yq":        {flags: " -i -s --inplace --in-place --split-exp --split-exp-file "},
	"docker":    {subcommands: " ps images logs inspect version info top history image.ls container.ls volume.ls network.ls compose.ps compose.logs "},
	"kubectl":   {" --kubeconfig --server --output-directory --profile-output ", " get describe logs top explain version api-resources config.current-context config.get-contexts "},
	"gh":        {" --web ", " pr.view pr.list pr.diff pr.checks pr.status issue.view issue.list issue.status repo.view run.view run.list release.view release.list "},
	"npm":       {subcommands: " ls list root prefix explain why "},
	"pip":       {" --log --python ", " list show freeze "},
	"pip3":      {" --log --python ", " list show freeze "},
	"systemctl": {" -H --host ", " status is-active is-enabled list-units show cat "},
	"decklog":   {" --reveal --out ", " help logs runs show export summary suggest replay redact check presets schema version approvals.list approvals.show marks.list tools.list keys.list audit.list audit.verify "},
}

func onlyReads(program string, args []string) bool {
	if len(args) == 1 && versioned.has(program) && (args[0] == "--version" || args[0] == "--help" || args[0] == "-v" && words(" node npm ").has(program)) {
		return true
	}
	if p, ok := inspectors[program]; ok {
		return !hasFlag(args, p.flags) && (p.subcommands == "" || startsWith(args, p.subcommands))
	}
	names := slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return len(arg) > 1 && arg[0] == '-' || strings.Trim(arg, "0123456789") == ""
	})
	switch program {
	case "git":
		return gitReads(gitSubcommand(args))
	case "find":
		for i, arg := range args {
			if words(" -exec -execdir ").has(arg) && !startsWith(args[i+1:], plainReaders) {
				return false
			}
		}
		return !slices.ContainsFunc(args, words(" -delete -ok -okdir -fls -fprint -fprint0 -fprintf ").has)
	case "xargs":
		const valued words = " -d -I -L -n -P "
		line := (&usage{ordered: 1, plain: valued}).parse(argvCommand(args).Words)
		return startsWith(texts(line.operands), plainReaders) &&
			!slices.ContainsFunc(line.names(), func(flag string) bool { return !(valued + "-0 -r --null --no-run-if-empty ").has(flag) })
	case "sed":
		return plainSed(args, false)
	case "awk", "gawk", "mawk":
		return plainAwk(args)
	case "uniq", "xxd": // a second file is the output
		return len(names) < 2 && !slices.ContainsFunc(names, func(name string) bool { return strings.ContainsAny(name, "*?[{") })
	case "env":
		return len(args) == 0
	case "hostname":
		return len(args) == 0 || len(args) == 1 && words(" -f -s -i -I ").has(args[0])
	case "date":
		return !slices.ContainsFunc(args, func(arg string) bool {
			return !strings.HasPrefix(arg, "+") && !strings.HasPrefix(arg, "-I") && !words(" -u -R --utc ").has(arg)
		})
	case "command":
		return len(args) > 0 && strings.EqualFold(args[0], "-v")
	case "read":
		return !slices.ContainsFunc(names, func(name string) bool { return steers(Word{Text: name}) })
	case "set":
		return !slices.ContainsFunc(args, func(arg string) bool { return arg != "pipefail" && strings.Trim(arg, "-+euxo") != "" })
	case "go":
		return startsWith(args, " version env list doc ") && !slices.ContainsFunc(args, func(arg string) bool {
			return strings.HasPrefix(arg, "-") && !words(" -m -f -json -all -deps -short -src ").has(arg)
		})
	case "tar":
		return len(args) == 2 && words(" -tf -tvf -tzf -tzvf -ztf tf tvf tzf tzvf ").has(args[0]) && !strings.Contains(args[1], ":")
	case "unzip":
		return len(args) == 2 && args[0] == "-l"
	}
	return false
}

func onlyEdits(program string, args []string) bool {
	return program == "sed" && plainSed(args, true) || program == "git" && startsWith(gitSubcommand(args), " add commit init mv ")
}

func startsWith(args []string, subcommands words) bool {
	return len(args) > 0 && subcommands.has(args[0]) || len(args) > 1 && subcommands.has(args[0]+"."+args[1])
}

// hasFlag also finds a letter among others, as in -uo, and a long flag that is cut short.
func hasFlag(args []string, flags words) bool {
	for flag := range strings.FieldsSeq(string(flags)) {
		for _, arg := range args {
			name, _, _ := strings.Cut(arg, "=")
			long := strings.HasPrefix(arg, "--")
			if long && len(name) > 2 && strings.HasPrefix(flag, name) || !long && len(flag) == 2 && strings.HasPrefix(arg, "-") && strings.Contains(name, flag[1:]) {
				return true
			}
		}
	}
	return false
}

// gitSubcommand skips git's own harmless options. Any other, such as -c, stays in front.
func gitSubcommand(args []string) []string {
	for {
		switch {
		case len(args) > 1 && args[0] == "-C":
			args = args[2:]
		case len(args) > 0 && words(" -P --no-pager --no-optional-locks ").has(args[0]):
			args = args[1:]
		default:
			return args
		}
	}
}

func gitReads(args []string) bool {
	const readers words = ` status log diff show blame annotate grep shortlog describe whatchanged cherry range-diff show-branch version
		ls-files ls-tree rev-parse rev-list cat-file merge-base name-rev show-ref for-each-ref diff-tree diff-index diff-files check-ignore
		check-attr count-objects stash.list stash.show worktree.list submodule.status remote.get-url remote.show reflog.show config.get config.list `
	if len(args) == 0 || hasFlag(args, " --output --ext-diff --open-files-in-pager ") || args[0] == "grep" && hasFlag(args, " -O ") {
		return false
	}
	var flags, names []string
	for _, arg := range args[1:] {
		if strings.HasPrefix(arg, "-") {
			flag, _, _ := strings.Cut(arg, "=")
			flags = append(flags, flag)
		} else {
			names = append(names, arg)
		}
	}
	only := func(allowed words) bool {
		return !slices.ContainsFunc(flags, func(flag string) bool { return !allowed.has(flag) })
	}
	const listing words = " -l --list --contains --no-contains --merged --no-merged --points-at "
	switch args[0] {
	case "branch", "tag": // a name creates one, unless it is a pattern to list
		return only(listing+" -a -r -v -vv -av -avv -n --all --remotes --verbose --show-current --sort --format --color --no-color ") &&
			(len(names) == 0 || slices.ContainsFunc(flags, listing.has))
	case "config":
		const getting words = " -l --list --get --get-all --get-regexp "
		return only(getting+" --global --local --system --show-origin --show-scope ") &&
			(slices.ContainsFunc(flags, getting.has) || len(names) == 1 && strings.Contains(names[0], ".") || startsWith(args, readers))
	case "remote":
		return len(names) == 0 || startsWith(args, readers)
	case "reflog":
		return !slices.ContainsFunc(names, words(" expire delete drop write ").has)
	}
	return startsWith(args, readers)
}

// sedScript matches scripts that select, print and substitute. It leaves out e, r and w.
var sedScript = sync.OnceValue(func() *regexp.Regexp {
	const text = `(?:\\.|\[[^\]/\n]*\]|[^/\\\[\n])*`
	const address = `(?:[+~]?\d+|\$|/` + text + `/I?)`
	var substitutions []string
	for _, delimiter := range []string{"/", `\|`, "#"} {
		substitutions = append(substitutions, strings.ReplaceAll(`s/`+text+`/(?:\\.|[^/\\\n])*/[gpiI\d]*`, "/", delimiter))
	}
	return regexp.MustCompile(`^(?:\s*(?:` + address + `(?:[,~]` + address + `)?)?\s*!?\s*(?:\{|(?:[pdqn=]|` + strings.Join(substitutions, "|") + `)?\s*(?:[;}]|$)))*$`)
})

func plainSed(args []string, inPlace bool) bool {
	var scripts, files []string
	for i, arg := range args {
		switch {
		case i > 0 && words(" -e -ne ").has(args[i-1]):
			scripts = append(scripts, arg)
		case !strings.HasPrefix(arg, "-"):
			files = append(files, arg)
		case inPlace && words(" -i -i.bak --in-place ").has(arg):
		case !words(" -n -e -ne -E -r -nE -En -nr -s -u -z --quiet ").has(arg):
			return false
		}
	}
	if scripts == nil {
		files = slices.DeleteFunc(files, func(name string) bool { return name == "" }) // macOS wants -i ''
		scripts = files[:min(1, len(files))]
	}
	return !slices.ContainsFunc(scripts, func(script string) bool { return !sedScript().MatchString(script) })
}

// plainAwk takes any > or | after a print for a redirection.
func plainAwk(args []string) bool {
	for len(args) > 1 && (strings.HasPrefix(args[0], "-F") || args[0] == "-v") {
		if len(args[0]) == 2 {
			args = args[1:]
		}
		args = args[1:]
	}
	if len(args) == 0 || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		return false
	}
	_, printed, _ := strings.Cut(args[0], "print")
	return !strings.ContainsAny(printed, ">|") && !strings.Contains(args[0], "system") && !strings.Contains(args[0], "getline") && !strings.Contains(args[0], "@")
}
