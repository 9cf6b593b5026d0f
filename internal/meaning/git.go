package meaning

import (
	"cmp"
	"slices"
	"strings"
)

var (
	gitUsage = usage{ordered: 1, plain: " -C -c --git-dir --work-tree --namespace --config-env "}
	// Of a subcommand, mostly its flags that take a value matter.
	gitSubUsage = usage{inputs: " -F --file ", outputs: " --output ", plain: " --message --author --grep --exclude --format --pretty --exec --repo --push-option --receive-pack --branch --depth "}
	gitValued   = map[string]words{
		"push": " -o ", "clean": " -e ", "commit": " -m -C -c ", "tag": " -m ", "merge": " -m ", "stash": " -m ", "log": " -S -G -n ", "grep": " -e -A -B -C ",
		"clone": " -b -o -c ", "init": " -b ", "worktree": " -b -B ", "rebase": " -x ", "config": " -f ", "archive": " -o ", "format-patch": " -o ",
	}

	// gitFlags are the flags that are known by every spelling: the short, and each abbreviation of the long.
	gitFlags = map[string][]string{
		"push":  {"-f --force", "-d --delete", "-n --dry-run", "-u --set-upstream", "--mirror", "--prune", "--force-with-lease", "--force-if-includes", "--follow-tags"},
		"reset": {"--hard", "--help"},
		"clean": {"-f --force", "-n --dry-run", "-i --interactive"},
	}
)

// gitChangers change the repository or its work tree, whatever their arguments.
const gitChangers words = " add am apply checkout cherry-pick commit gc merge mv pull rebase reset restore revert rm switch "

// git reads a git command. c is what it would be for any program.
func (r *reader) git(c Command, args, input []Word, nesting int) {
	if sub, ok := strings.CutPrefix(c.Program, "git-"); ok && r.examination != nil {
		c.Program, args = "git", append([]Word{{Text: sub}}, args...)
	}
	global := gitUsage.parse(args)
	for _, to := range global.values(" -C --work-tree ") {
		c.Dir = r.changeDir([]Word{to}, c.Dir)
	}
	if len(global.operands) == 0 {
		r.addCommand(c)
		return
	}
	sub, u := global.operands[0].Text, gitSubUsage
	if sub == "send-pack" {
		sub = "push"
	}
	u.plain += gitValued[sub]
	line := u.parse(global.operands[1:])
	if r.examination != nil {
		c.Subcommand, c.Flags = sub, gitFlagNames(sub, line)
		for _, setting := range global.values(" -c ") {
			key, value, _ := strings.Cut(setting.Text, "=")
			if strings.EqualFold(key, "alias."+sub) {
				r.gitAlias(value, global.operands[1:], c.Dir, nesting)
			}
			c.Flags = append(c.Flags, settingFlags(sub, strings.ToLower(key), value)...)
		}
		if global.doubtful || global.has(" --config-env ") || slices.ContainsFunc(global.values(" -c "), func(w Word) bool { return isUnknown(w.Text[:indexOrEnd(w.Text, "=")]) }) {
			c.Subcommand, c.Flags = Unknown, append(c.Flags, Unknown)
		}
	}
	r.addCommand(c)
	r.useAll(line.values(u.inputs), c.Dir, reads|guessed)
	r.useAll(line.values(u.outputs), c.Dir, changes)
	switch list := line.operands; {
	case sub == "apply":
		r.patch(strings.Join(texts(input), "\n"), c.Dir)
		r.useAll(list, c.Dir, reads|guessed)
	case words(" rm mv restore ").has(sub):
		r.useAll(list, c.Dir, changes|itself)
	case r.examination == nil:
		r.useAll(list, c.Dir, named|guessed)
	}
	if r.examination != nil {
		r.gitFiles(c, line, global.values(" --git-dir "))
		r.gitScripts(sub, line, global.operands[1:], c.Dir, nesting)
	}
}

func gitFlagNames(sub string, line commandLine) (names []string) {
	for _, name := range line.names() {
		rest, negated := strings.CutPrefix(name, "--no-")
		if negated {
			name = "--" + rest
		}
		for _, spellings := range gitFlags[sub] {
			long := spellings[strings.IndexByte(spellings, ' ')+1:]
			if strings.HasPrefix(spellings, name+" ") || len(name) > 2 && strings.HasPrefix(long, name) {
				name = long
				break
			}
		}
		if negated {
			names, name = slices.DeleteFunc(names, func(other string) bool { return other == name }), "--no-"+rest
		}
		names = append(names, name)
	}
	if sub == "push" {
		for _, w := range line.operands {
			names = append(names, refspecFlags(w.Text)...)
		}
	}
	return names
}

// refspecFlags gives the flag that a refspec stands for: +main forces, and :main deletes.
func refspecFlags(refspec string) []string {
	switch {
	case strings.HasPrefix(refspec, Unknown):
		return []string{Unknown}
	case strings.HasPrefix(refspec, "+"):
		return []string{"--force"}
	case len(refspec) > 1 && refspec[0] == ':':
		return []string{"--delete"}
	}
	return nil
}

// settingFlags gives the flag that a setting stands for.
func settingFlags(sub, key, value string) []string {
	switch remote := sub == "push" && strings.HasPrefix(key, "remote."); {
	case remote && strings.HasSuffix(key, ".push"):
		return refspecFlags(value)
	case remote && strings.HasSuffix(key, ".mirror") && value != "false":
		return []string{"--mirror"}
	case sub == "clean" && key == "clean.requireforce" && value != "true":
		return []string{"--force"}
	}
	return nil
}

func (r *reader) gitAlias(text string, args []Word, dir string, nesting int) {
	script, isScript := strings.CutPrefix(text, "!")
	if !isScript {
		script = "git " + text
	}
	r.setArguments(append([]string{"git"}, texts(args)...))
	r.script(script+` "$@"`, dir, nesting+1)
}

// gitScripts reads the commands that git is given to run. A setting counts as
// used where it is made, since a later call does not show it.
func (r *reader) gitScripts(sub string, line commandLine, args []Word, dir string, nesting int) {
	list := line.operands
	switch last := len(list) - 1; {
	case sub == "rebase":
		for _, w := range line.values(" -x --exec ") {
			r.nested([]Word{w}, dir, nesting)
		}
	case sub == "submodule" || sub == "bisect":
		if i := slices.IndexFunc(args, func(w Word) bool { return w.Text == "foreach" || w.Text == "run" }); i >= 0 {
			r.nested(slices.DeleteFunc(slices.Clone(args[i+1:]), func(w Word) bool { return w.Text == "--recursive" }), dir, nesting)
		}
	case sub != "config" || last < 1:
	case strings.HasPrefix(strings.ToLower(list[last-1].Text), "alias."):
		r.gitAlias(list[last].Text, nil, dir, nesting)
	default:
		if flags := settingFlags("push", strings.ToLower(list[last-1].Text), list[last].Text); flags != nil {
			r.addCommand(Command{Program: "git", Dir: dir, Subcommand: "push", Flags: flags})
		}
	}
}

func (r *reader) gitFiles(c Command, line commandLine, repository []Word) {
	list, first := line.operands, ""
	if len(list) > 0 {
		first = list[0].Text
	}
	changed := slices.Concat(repository, here)
	switch sub := c.Subcommand; {
	case words(" show diff blame cat-file grep ").has(sub) && !line.has(" --stat --name-only --name-status "), sub == "log" && line.has(" -p --patch "):
		if sub == "grep" && !line.has(" -e ") && len(list) > 0 {
			list = list[1:]
		}
		for _, w := range list {
			if revision, name, _ := strings.Cut(w.Text, ":"); !strings.ContainsAny(w.Text, "!^(") || revision != "" { // :!x leaves x out
				r.use(wordOf(cmp.Or(name, revision)), c.Dir, reads|guessed)
			}
		}
		return
	case sub == "clone" && len(list) > 1, sub == "worktree" && len(list) > 1 && words(" add remove move ").has(first):
		changed = list[1:2]
	case sub == "init" && len(list) > 0:
		changed = list[:1]
	case sub == "archive", sub == "format-patch":
		changed = line.values(" -o ")
	case sub == "config" && (len(list) > 1 && first != "get" && !line.has(" --get --get-all --get-regexp ") || line.has(" --unset --unset-all ")):
		if line.has(" --global --system ") {
			changed = []Word{{Text: "~/.gitconfig"}}
		} else if files := line.values(" -f --file "); files != nil {
			changed = files
		}
	case sub == "clone", sub == "init", sub == "stash" && first != "list" && first != "show", gitChangers.has(sub) && !line.has(" --check --dry-run "),
		sub == "clean" && !slices.Contains(c.Flags, "--dry-run"), (sub == "branch" || sub == "tag") && line.has(" -d -D -m -M --delete "):
	default:
		return
	}
	r.useAll(changed, c.Dir, changes)
}

// gitOutput stands for what git prints inside $(…), or into a pipe.
func (r *reader) gitOutput(args []Word, dir string) string {
	if len(args) == 0 {
		return Unknown
	}
	switch sub, line := args[0].Text, gitSubUsage.parse(args[1:]); {
	case line.has(" --show-toplevel ") && Within(dir, r.Project):
		return r.Project
	case line.has(" --show-toplevel --git-dir --git-path --git-common-dir --show-cdup --sq-quote "):
	case words(" rev-parse merge-base symbolic-ref describe ").has(sub), sub == "branch" && line.has(" --show-current "):
		return "HEAD"
	case sub == "ls-files":
		return cmp.Or(strings.Join(texts(line.operands), "\n"), anyName)
	case line.has(" --name-only "), sub == "grep" && line.has(" -l "):
		return anyName
	}
	return Unknown
}
