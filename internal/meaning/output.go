package meaning

import (
	"cmp"
	"os"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// piped returns the words that a command is fed.
func (r *reader) piped(s Simple, dir string) []string {
	switch {
	case s.Input != nil:
		return strings.Fields(strings.Join(texts(s.Input), " "))
	case s.from == nil:
		return []string{Unknown}
	}
	return strings.Fields(r.printed(s.from, Unknown, &dir))
}

// printed returns something of the kind that a statement prints: for find, a
// file in each folder that it searches.
func (r *reader) printed(stmt *syntax.Stmt, input string, dir *string) string {
	r.budget -= 64
	if r.budget < 0 {
		return Unknown
	}
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		first := r.printed(cmd.X, input, dir)
		if cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll {
			return r.printed(cmd.Y, first, dir)
		}
		return strings.TrimSpace(first + "\n" + r.printed(cmd.Y, input, dir))
	case *syntax.CallExpr:
		for _, redirect := range stmt.Redirs {
			if redirect.Hdoc != nil {
				input = r.expandWord(redirect.Hdoc, asDocument, *dir)[0]
			} else if redirect.Op == syntax.RdrIn {
				input = Unknown
			}
		}
		if line := argvCommand(r.expandAll(cmd.Args, *dir)).Words; len(line) > 0 {
			return r.output(Program(line[0].Text), line[1:], input, dir)
		}
	}
	return Unknown
}

func (r *reader) output(program string, args []Word, input string, dir *string) string {
	line := usageOf(program).parse(args)
	list := texts(line.operands)
	all, first := strings.Join(list, "\n"), ""
	if len(list) > 0 {
		first = list[0]
	}
	switch {
	case program == "cd":
		*dir = r.changeDir(line.operands, *dir)
		return ""
	case program == "pwd":
		return *dir
	case program == "echo":
		return strings.Join(texts(Simple{Words: append([]Word{{Text: program}}, args...)}.output()), " ")
	case program == "git":
		return r.gitOutput(args, *dir)
	case program == "find":
		return strings.Join(found(args), "\n")
	case program == "fd" && len(list) < 2 && !line.has(" -H -u -x -X --hidden --exec "):
		return anyName
	case program == "ls":
		return cmp.Or(all, anyName)
	case program == "mktemp" && first != "" && !line.has(" -t "):
		return first
	case program == "mktemp" && !line.has(" -p --tmpdir "):
		return path.Join(os.TempDir(), anyName)
	case program == "dirname" && !isUnknown(first):
		return path.Dir(first)
	case program == "basename":
		return path.Base(first)
	case program == "realpath", program == "readlink" && line.has(" -f "):
		return r.resolve(first, *dir)
	case program == "which", program == "command" && line.has(" -v "):
		return Unknown + "/" + first
	case words(" date seq whoami hostname id nproc uname uuidgen wc expr ").has(program) && !strings.Contains(all, ".."):
		return anyNumber
	case words(" grep egrep rg ").has(program) && line.has(" -l -L --files --files-with-matches "):
		if !line.has(" -e --regexp --files ") && len(list) > 0 {
			list = list[1:]
		}
		return cmp.Or(strings.Join(list, "\n"), anyName)
	case words(" cat sort uniq head tail tac ").has(program) && len(list) == 0, words(" grep egrep ").has(program) && len(list) == 1 && !line.has(" -o -r -R "):
		return input
	case words(" true ssh-agent direnv pyenv rbenv nodenv fnm mise opam conda brew minikube ").has(program) &&
		words(" - init export hook env activate shellenv shell.bash docker-env ").has(cmp.Or(first, "-")):
		return "" // for eval: these only set variables
	}
	return Unknown
}

// found stands for the files that find comes upon: one of each name that it
// asks for, and one of any, in each of its folders.
func found(args []Word) (files []string) {
	names := []string{anyName}
	for i := 1; i < len(args); i++ {
		if words(" -name -iname -path ").has(args[i-1].Text) && (i == 1 || !words(" ! -not ").has(args[i-2].Text)) {
			names = append(names, strings.TrimPrefix(args[i].Text, "*/"))
		}
	}
	for _, folder := range findFolders(args) {
		for _, name := range names[:min(len(names), maxPasses)] {
			files = append(files, folder.Text+"/"+name)
		}
	}
	return files
}

func findFolders(args []Word) []Word {
	for len(args) > 0 && words(" -H -L -P -E ").has(args[0].Text) {
		args = args[1:]
	}
	end := 0
	for end < min(len(args), maxItems) && strings.IndexAny(args[end].Text, "-(!") != 0 {
		end++
	}
	if end == 0 {
		return []Word{{Text: "."}}
	}
	return args[:end]
}
