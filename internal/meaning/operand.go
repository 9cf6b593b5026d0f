package meaning

import (
	"path"
	"slices"
	"strings"
)

var here = []Word{{Text: "."}}

// files finds what a program does to the files among its arguments.
func (r *reader) files(program string, u *usage, line commandLine, input []Word, dir string) {
	list, how, folders := line.operands, u.operands, line.values(u.folders)
	if u.first != "" && !line.has(u.first) && len(list) > 0 {
		list = list[1:]
	}
	r.useAll(slices.DeleteFunc(line.values(u.inputs), func(w Word) bool { return program == "rg" && strings.HasPrefix(w.Text, "!") }), dir, reads)
	if u == &anyProgram {
		r.useAll(line.values(u.outputs), dir, changes|guessed)
	} else {
		r.useAll(line.values(u.outputs), dir, changes)
	}
	workDir, changesDir, first := dir, false, ""
	if len(list) > 0 {
		first = list[0].Text
	}
	for i := range folders {
		workDir = r.changeDir(folders[i:], workDir)
	}
	switch {
	case words(" cp mv ln install rsync scp ").has(program):
		r.copy(program, line, folders, dir)
		return
	case program == "tar":
		r.tar(u, line, dir, workDir)
		return
	case program == "dd":
		for _, w := range list {
			if key, name, _ := strings.Cut(w.Text, "="); key == "if" || key == "of" {
				r.use(Word{Text: name, Dynamic: w.Dynamic}, dir, map[string]use{"if": reads, "of": changes}[key])
			}
		}
	case program == "zip" && len(list) > 0:
		r.use(list[0], dir, changes)
		list = list[1:]
	case program == "unzip":
		r.useAll(list[:min(1, len(list))], dir, reads)
		changesDir = !line.has(" -l -t -p -v -Z ")
	case program == "patch", program == "apply_patch":
		r.patch(strings.Join(texts(slices.Concat(list, input)), "\n"), workDir)
		if program == "patch" {
			r.useAll(list[:min(1, len(list))], workDir, changes)
			changesDir = len(list) == 0 && !line.has(" --dry-run ")
		}
	case program == "curl":
		for _, w := range line.values(" -d -F -H --data --data-binary --data-urlencode --json --form --header ") {
			if before, name, ok := strings.Cut(strings.Replace(w.Text, "=<", "=@", 1), "@"); ok && (before == "" || strings.HasSuffix(before, "=")) {
				r.use(Word{Text: name[:indexOrEnd(name, ";")], Dynamic: w.Dynamic}, dir, reads)
			}
		}
		changesDir = line.has(" -O --remote-name ")
	case program == "wget":
		changesDir = !line.has(" -O --output-document --spider --version ")
	case words(" gzip gunzip bzip2 bunzip2 xz unxz zstd ").has(program) && !line.has(" -c -l -t -o --stdout "),
		words(" sed gsed yq perl ruby awk gawk clang-format ").has(program) && line.has(" -i --in-place --inplace "),
		words(" gofmt goimports shfmt prettier ").has(program) && line.has(" -w "),
		words(" black isort rustfmt dos2unix ").has(program) && !line.has(" --check --diff "),
		words(" ruff go deno terraform ").has(program) && words(" format fmt ").has(first) && !line.has(" --check -check --diff "),
		words(" cargo uv poetry rails ").has(program) && words(" new init ").has(first), line.has(" --write --fix "):
		how |= changes
	case len(list) > 0 && writesLast(program, list):
		r.use(list[len(list)-1], dir, changes|guessed)
		list = list[:len(list)-1]
	case program == "ssh-keygen" && !line.has(" -l -y -e -F -B -L "):
		r.useAll(line.values(" -f "), dir, changes)
	case program == "rg" && line.has(" --files "), program == "openssl" && words(" x509 verify ").has(first):
		how = named
	case slices.ContainsFunc(slices.Concat(list[:min(1, len(list))], line.values(" -m ")), func(w Word) bool { return w.Text == "venv" }):
		how = changes | guessed // which is often called .env
	case program == "make":
		changesDir = !line.has(" -n -q --dry-run --version ")
	case words(" npm pnpm yarn bun cargo go uv poetry bundle composer ").has(program) && !line.has(" -g --global "):
		changesDir = words(" install i ci add remove uninstall update init build clean fmt mod get generate sync ").has(first)
	}
	if r.examination == nil && words(" docker kubectl podman aws gcloud az ").has(program) {
		return
	}
	r.useAll(list, dir, how)
	if r.examination == nil {
		return
	}
	if changesDir {
		r.useAll(here, workDir, changes)
	}
	if how&guessed != 0 {
		for _, f := range line.flags {
			if !u.takesValue(f.name) {
				r.use(f.value, dir, reads|guessed)
			}
		}
	}
	r.filesInScripts(program, line, line.operands[:len(line.operands)-len(list)], input, dir)
}

// writesLast is true of a converter, a scaffolder, and a download from a bucket, a forge or a container.
func writesLast(program string, operands []Word) bool {
	copies := slices.ContainsFunc(operands[:min(2, len(operands))], func(w Word) bool { return words(" cp sync copy clone ").has(w.Text) })
	converts := words(" convert magick split pdftotext ").has(program) && operands[0].Text != "identify"
	scaffolds := words(" npx bunx ").has(program) && strings.HasPrefix(operands[0].Text, "create-")
	return program == "ffmpeg" || (converts || scaffolds) && len(operands) > 1 ||
		copies && words(" docker podman kubectl aws gsutil gcloud rclone gh ").has(program) && !isRemote(operands[len(operands)-1].Text)
}

func (r *reader) copy(program string, line commandLine, to []Word, dir string) {
	from, how := line.operands, reads
	switch last := len(from) - 1; {
	case program == "install" && line.has(" -d --directory "):
		how = changes
	case len(to) > 0:
	case last > 0:
		from, to = from[:last], from[last:]
	case program == "ln":
		to = here
	}
	symbolic := program == "ln" && line.has(" -s --symbolic ")
	switch {
	case symbolic:
		how = named
	case program == "mv", line.has(" --remove-source-files "):
		how |= changes | itself
	}
	remote := func(w Word) bool { return (program == "scp" || program == "rsync") && isRemote(w.Text) }
	for _, w := range from {
		switch {
		case !remote(w):
			r.use(w, dir, how)
		case r.examination != nil:
			r.access(Unknown+"/"+w.Text[strings.IndexByte(w.Text, ':')+1:], dir, reads)
		}
	}
	if len(to) == 0 || remote(to[0]) || line.has(" --dry-run ") {
		return
	}
	place := r.resolve(to[0].Text, dir)
	intoFolder := r.isFolder(place) && !line.has(" -n -T ")
	if (program == "mv" || program == "ln") && !intoFolder {
		r.use(to[0], dir, changes|itself)
	} else {
		r.use(to[0], dir, changes)
	}
	if symbolic && r.examination != nil && len(from) > 0 {
		if intoFolder {
			place += "/" + path.Base(from[0].Text)
		}
		r.setLink(r.follow(place, false), from[0].Text)
	}
}

func (r *reader) tar(u *usage, line commandLine, dir, workDir string) {
	if list := line.operands; len(list) > 0 && !line.has(" -c -x -t -r -u --create --extract --list ") { // tar xzf a.tgz
		old := u.parse(append([]Word{{Text: "-" + list[0].Text}}, list[1:]...))
		line.flags, line.operands = append(line.flags, old.flags...), old.operands
	}
	archive := line.values(" -f --file ")
	if line.has(" -c -r -u --create --append --update ") {
		r.useAll(archive, dir, changes)
		r.useAll(line.operands, workDir, reads)
		return
	}
	r.useAll(archive, dir, reads)
	if line.has(" -x --extract ") && !line.has(" -O --to-stdout ") && r.examination != nil {
		r.useAll(here, workDir, changes)
	}
}

func (r *reader) useAll(files []Word, dir string, how use) {
	for _, w := range files {
		r.use(w, dir, how)
	}
}

// use adds the file that a word names.
func (r *reader) use(w Word, dir string, how use) {
	if how == 0 || w.Text == "" || isURL([]byte(w.Text)) && !strings.Contains(w.Text, "/..") {
		return
	}
	if r.examination != nil {
		text := strings.TrimPrefix(w.Text, "@")
		switch {
		case how&guessed == 0:
			r.access(w.Text, dir, how)
		case text == "", strings.HasSuffix(text, Unknown), strings.ContainsAny(text, "\n") || len(text) > maxPath:
		case text[0] == '.', strings.Contains(text, "/") && (how&changes == 0 || !strings.ContainsAny(text, " ={")), r.exists(r.resolve(text, dir)),
			how&changes != 0 && looksLikePath(text):
			r.access(text, dir, how)
		}
		return
	}
	for _, home := range [...]string{"$HOME/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(w.Text, home); ok && w.Dynamic {
			w.Text, w.Dynamic = "~/"+rest, strings.ContainsAny(rest, "$`")
		}
	}
	switch {
	case how&guessed != 0 && (w.Dynamic || !looksLikePath(w.Text)):
	case w.Dynamic || w.Text == "{}":
		r.Incomplete = true
	default:
		r.addFile(w.Text, dir, how&changes != 0)
	}
}
