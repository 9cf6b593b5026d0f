package meaning

import (
	"slices"
	"strings"
)

// usage is how some programs take their arguments.
type usage struct {
	names    words
	operands use   // what is done to each; 0 if they are no files
	first    words // unless one of these flags is given, the first operand is a pattern or a mode
	whole    bool  // -csv is one flag, and not three
	ordered  int   // if not 0, flags end after this many operands

	// The flags that take a value: a file to read, a file to change, the folder to work in, or anything else.
	inputs, outputs, folders, plain words
	optional                        words // flags whose value, if there is one, is in the same word
}

// anyProgram is a guess. A key or a file of variables that a program is told to use is not shown to anybody.
var anyProgram = usage{
	operands: reads | guessed,
	outputs:  " -o -O --output --out -out -keyout --outfile --outdir --outDir --out-dir --output-dir --output-file -coverprofile --junitxml --target-dir --dest --destination ",
	plain: ` --env-file --from-env-file --envfile --dotenv -e -i --identity --identity-file --key --key-file --keyfile --private-key -key --ssl-keyfile --cert
		--kubeconfig --config --exclude --ignore --ignore-pattern --title --body --message -m --name `,
}

var usages = [...]usage{
	{names: ` echo printf export local declare readonly set unset alias trap which type command basename dirname seq sleep kill tr date
		exit return true false test [ cd pushd popd ssh-add ssh-copy-id `},
	{names: " virtualenv ", operands: changes, plain: " -p --python "},
	{names: " ssh-keygen ", plain: " -f -t -b -C -N -P -E -F -R "},
	{names: " pg_dump pg_dumpall mysqldump ", outputs: " -f --file --result-file "},
	{names: " pip pip3 ", operands: reads | guessed, outputs: " -t -d --target --dest --prefix "},
	{names: " cmake ", operands: reads | guessed, outputs: " -B --build ", plain: " -D -G -S "},
	{names: " cc gcc g++ clang clang++ rustc 7z ", operands: reads | guessed, whole: true, outputs: " -o --out-dir "},
	{names: " read ", plain: " -d -n -p -t -u "},
	{names: " ls stat du df file wc tree realpath readlink md5sum sha1sum sha256sum shasum ", operands: named, plain: " -I --ignore --exclude --format "},
	{names: " cat tac nl less more bat source . base64 base32 xxd od hexdump strings cmp comm rev paste join fold zcat Get-Content ", operands: reads},
	{names: " head tail ", operands: reads, plain: " -n -c --lines --bytes "},
	{names: " cut column uniq diff ", operands: reads, plain: " -d -f -s -x -U --exclude --label "},
	{names: " sort ", operands: reads, outputs: " -o --output ", plain: " -k -t -S -T "},
	{names: " rm rmdir unlink trash Remove-Item del ", operands: changes | itself},
	{names: " touch mkdir mkfifo tee sponge truncate shred Set-Content Add-Content Out-File ", operands: changes, plain: " -m -s -d -t -r -n --mode --size --date "},
	{names: " ed ex vi vim nvim nano ", operands: reads | changes, plain: " -c -u -S --cmd "},
	{names: " chmod chown chgrp chattr setfacl rename ", operands: changes, first: " -x -w -r --reference "},
	{names: " cp mv ln install ", operands: reads, folders: " -t --target-directory ", plain: " -m -o -g -S --mode --owner --group "},
	{names: " rsync ", operands: reads, plain: " -e -f --rsh --exclude --include --filter --exclude-from "},
	{names: " scp sftp ", operands: reads, plain: " -i -o -P -F -J -l -c "},
	{names: " ssh ", ordered: 2, plain: " -i -o -p -F -J -l -c -b -m -L -R -D -E -S -W "},
	{names: " grep egrep fgrep zgrep ", operands: reads, first: " -e -f --regexp --file ", inputs: " -f --file --include ",
		plain: " -e -m -A -B -C -d --regexp --exclude --exclude-dir --max-count "},
	{names: " rg ag ", operands: reads, first: " -e -f --regexp --file --files ", inputs: " -f --file -g --glob --iglob ",
		plain: " -e -m -A -B -C -d -j -M -r -t -T --regexp --type --type-not --max-count --max-depth --replace --sort --color "},
	{names: " sed gsed ", operands: reads, first: " -e -f --expression --file ", inputs: " -f --file ", optional: " -i ", plain: " -e --expression "},
	{names: " awk gawk mawk ", operands: reads, first: " -f ", inputs: " -f ", plain: " -F -v -i "},
	{names: " jq yq ", operands: reads, first: " -f --from-file ", inputs: " -f --from-file --rawfile --slurpfile ", plain: " -o --arg --argjson --indent "},
	{names: " perl ruby ", operands: reads | guessed, optional: " -i ", plain: " -e -E -I -M "},
	{names: " python python3 node php ", operands: reads | guessed, plain: " -c -m -e -p -r --eval --print --env-file --key --ssl-keyfile --ignore --exclude "},
	{names: " tar ", operands: reads, folders: " -C --directory ", inputs: " -T ", plain: " -f -X --file --exclude "},
	{names: " zip ", operands: reads, plain: " -x -P "},
	{names: " unzip ", folders: " -d ", plain: " -x -P "},
	{names: " gzip gunzip bzip2 bunzip2 xz unxz zstd ", operands: reads, outputs: " -o "},
	{names: " patch apply_patch ", folders: " -d --directory ", inputs: " -i --input ", outputs: " -o --output ", plain: " -p "},
	{names: " dd "},
	{names: " split ", operands: reads, plain: " -l -b -n -a -C "},
	{names: " curl ", inputs: " -T --upload-file -K --config ", outputs: " -o --output -D --dump-header -c --cookie-jar ", folders: " --output-dir ",
		plain: ` -d -F -H -X -u -A -b -e -E -m -w -x --data --data-raw --data-binary --data-urlencode --json --form --header --request --user
		--user-agent --cookie --key --cert --cacert --max-time --connect-timeout --retry --write-out --proxy `},
	{names: " wget ", inputs: " -i --post-file --body-file ", outputs: " -O --output-document -o ", folders: " -P --directory-prefix ", plain: " -T -t -U --header --post-data "},
	{names: " make ", folders: " -C --directory ", inputs: " -f "},
	{names: " npm pnpm yarn ", operands: reads | guessed, folders: " -C --prefix --dir --cwd ", plain: " --env-file "},
	{names: " psql pgcli ", outputs: " -o --output ", inputs: " -f --file ", plain: " -c -d -h -p -U -v -F -P --command --dbname --host --port --username "},
	{names: " mysql mariadb ", optional: " -p ", plain: " -e -h -P -u -D -S --execute --init-command --host --port --user --database "},
	{names: " sqlite3 duckdb ", whole: true, inputs: " -init -f ", plain: " -c -s -cmd -separator -nullvalue -newline "},
	{names: " sqlcmd ", inputs: " -i ", outputs: " -o ", plain: " -Q -q -S -U -P -d "},
	{names: " clickhouse-client cockroach snowsql bq dropdb createdb pg_restore mysqlimport mysqladmin ", plain: " -q -e -f -h --query --execute --file --host "},
}

func usageOf(program string) *usage {
	for i := range usages {
		if usages[i].names.has(program) {
			return &usages[i]
		}
	}
	return &anyProgram
}

func (u *usage) takesValue(flag string) bool {
	return u.plain.has(flag) || u.inputs.has(flag) || u.outputs.has(flag) || u.folders.has(flag)
}

// commandLine is a program's arguments, sorted out.
type commandLine struct {
	flags    []flag
	operands []Word
	doubtful bool // an unknown word may be any flag
}

type flag struct {
	name  string
	value Word
}

func (u *usage) parse(args []Word) (line commandLine) {
	for i := 0; i < len(args); i++ {
		w := args[i]
		part := func(text string) Word { return Word{Text: text, Dynamic: w.Dynamic} }
		next := func() Word {
			i++
			if i < len(args) {
				return args[i]
			}
			return Word{}
		}
		name, value, attached := strings.Cut(w.Text, "=")
		switch {
		case u.ordered > 0 && len(line.operands) == u.ordered:
			line.operands = append(line.operands, args[i:]...)
			return line
		case w.Text == "--":
			line.operands = append(line.operands, args[i+1:]...)
			return line
		case w.Text == "" && (u.first == "" || i > 0 && u.optional.has(args[i-1].Text)): // but grep '' has it for a pattern
		case w.Text == "" || w.Text[0] != '-' || w.Text == "-":
			line.doubtful = line.doubtful || strings.HasPrefix(w.Text, Unknown)
			line.operands = append(line.operands, w)
		case isUnknown(name) && !u.takesValue(name[:2]) && !u.optional.has(name[:2]):
			line.doubtful = true
		case attached && (w.Text[1] == '-' || len(name) > 2 && u.takesValue(name)):
			line.flags = append(line.flags, flag{name, part(value)})
		case u.takesValue(w.Text):
			if words(" --arg --argjson --rawfile --slurpfile ").has(name) {
				next() // jq's name for the value
			}
			line.flags = append(line.flags, flag{name, next()})
		case u.whole && u.outputs.has(w.Text[:2]):
			line.flags = append(line.flags, flag{w.Text[:2], part(w.Text[2:])})
		case w.Text[1] == '-' || u.whole:
			line.flags = append(line.flags, flag{name: name})
		default:
			if u == &anyProgram && len(name) > 2 {
				line.flags = append(line.flags, flag{name: name}) // -race may be one flag, or four
			}
			for j := 1; j < len(w.Text) && (isLetter(w.Text[j]) || j == 1); j++ {
				f := flag{name: "-" + w.Text[j:j+1]}
				if u.optional.has(f.name) {
					j = len(w.Text)
				} else if u != &anyProgram && u.takesValue(f.name) {
					f.value = part(w.Text[j+1:])
					j = len(w.Text)
					if f.value.Text == "" {
						f.value = next()
					}
				}
				line.flags = append(line.flags, f)
			}
		}
	}
	return line
}

func (c commandLine) has(names words) bool {
	return slices.ContainsFunc(c.flags, func(f flag) bool { return names.has(f.name) })
}

func (c commandLine) values(names words) (values []Word) {
	for _, f := range c.flags {
		if names.has(f.name) {
			values = append(values, f.value)
		}
	}
	return values
}

func (c commandLine) names() (names []string) {
	for _, f := range c.flags {
		names = append(names, f.name)
	}
	if c.doubtful {
		names = append(names, Unknown)
	}
	return names
}
