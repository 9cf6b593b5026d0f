package sensitive

import (
	"bytes"
	"slices"
	"strings"

	"github.com/decklog/decklog/internal/meaning"
)

// InCommand is InText for a command line, which keeps its programs, flags and paths.
func (f *Finder) InCommand(text []byte) []Span {
	f.InText(text, Neutral)
	if f.depth < mostNested {
		commands, _ := meaning.ParseShell(string(text))
		for i, c := range commands {
			f.command(text, c)
			if (commandLine{words: c.Words}).readsSecret() {
				f.pipedInto(text, commands[:i+1])
			}
		}
	}
	return Merge(f.spans)
}

// InArgv returns the spans to mask in each word of a command.
func (f *Finder) InArgv(argv []string) [][]Span {
	var line []byte
	words := make([]meaning.Word, len(argv))
	for i, arg := range argv {
		words[i] = meaning.Word{Text: arg, Start: len(line), End: len(line) + len(arg)}
		line = append(append(line, arg...), ' ')
	}
	f.InText(line, Neutral)
	f.command(line, meaning.Simple{Words: words})
	found := make([][]Span, len(argv))
	for _, s := range Merge(f.spans) {
		for i, w := range words {
			if s.Start < w.End && s.End > w.Start {
				found[i] = append(found[i], Span{max(s.Start, w.Start) - w.Start, min(s.End, w.End) - w.Start, s.Kind})
			}
		}
	}
	return found
}

var (
	// A command with one of these words reads a secret from its input…
	secretReaders = setOf(`chpasswd passwd smbpasswd htpasswd kinit cryptsetup login unlock gpg su --password-stdin --with-token
		--passphrase-fd --stdin secret secrets`)

	// …or takes one as its last operand.
	secretLast = setOf(`htpasswd wpa_passphrase add_user change_password authenticate_user unseal mkpasswd requirepass`)

	// These flags give the value of what the rest of the command names.
	valueFlags = setOf(`--value --values --body -b -v --data --from-literal --plaintext --string-value --text --secret-binary`)

	// A command that names its user may well give a password too.
	userFlags = setOf(`-u --user --username -username --login`)

	settingVerbs = setOf(`set setx setenv config put add create write patch`)
)

// commandLine is what the words of one command say together.
type commandLine struct {
	words  []meaning.Word
	secret bool // it is about a secret
	stores bool // it sets one in a store of secrets
}

func (c commandLine) has(list wordSet) bool {
	return slices.ContainsFunc(c.words, func(w meaning.Word) bool { return list.has([]byte(meaning.Program(w.Text))) })
}

func (c commandLine) spells(text string) bool {
	return slices.ContainsFunc(c.words, func(w meaning.Word) bool { return w.Text == text })
}

func (f *Finder) command(line []byte, simple meaning.Simple) {
	c := commandLine{words: simple.Words}
	c.secret = slices.ContainsFunc(c.words, func(w meaning.Word) bool {
		return w.Text == "SecureString" || w.Text == "login" || len(w.Text) <= KeyTail && !strings.ContainsAny(w.Text, " =") && ClassifyLabel([]byte(w.Text)) == Credential
	})
	c.stores = (c.spells("vault") || c.spells("secrets") || c.spells("secret")) && c.has(settingVerbs)

	for i, w := range c.words {
		if start, kind := f.argument(c, i); kind != None {
			f.addInWord(line, w, Span{start, settingEnd([]byte(w.Text), start), kind})
		} else if strings.Contains(w.Text, " ") {
			f.inside(line, w, i > 0 && c.runsScript(i))
		}
	}
	for _, w := range simple.Assigns {
		if name, _, _ := strings.Cut(w.Text, "="); !w.Dynamic && Classify([]byte(name)) == Credential {
			f.addInWord(line, w, Span{len(name) + 1, len(w.Text), Secret})
		}
	}
	reads := c.readsSecret()
	for _, w := range simple.Input {
		switch user, _, _ := strings.Cut(w.Text, ":"); {
		case w.Dynamic && isReference([]byte(w.Text)):
		case reads && c.spells("chpasswd") && len(user) < len(w.Text):
			f.addInWord(line, w, Span{len(user) + 1, len(w.Text), Secret})
		case reads:
			f.addInWord(line, w, Span{0, len(w.Text), Secret})
		default:
			f.inside(line, w, c.has(shells))
		}
	}
}

func (c commandLine) readsSecret() bool {
	return c.has(secretReaders) || c.spells("sudo") && c.spells("-S")
}

var printers = setOf(`echo printf yes write-output`)

// pipedInto masks what is printed into the last command by any other way than
// its Input shows: through a filter, or by a program's full path.
func (f *Finder) pipedInto(line []byte, pipeline []meaning.Simple) {
	last := len(pipeline) - 1
	for i := last; i > 0 && pipeline[i].Piped && len(pipeline[last].Input) == 0; i-- {
		words := pipeline[i-1].Words
		if !(commandLine{words: words[:min(1, len(words))]}).has(printers) {
			continue
		}
		for _, w := range words[1:] {
			if !strings.HasPrefix(w.Text, "-") && !strings.HasPrefix(w.Text, "%") && !isReference([]byte(w.Text)) {
				f.addInWord(line, w, Span{0, len(w.Text), Secret})
			}
		}
	}
}

// settingEnd returns the end of the value at start, in a list such as a=1,b=2.
func settingEnd(word []byte, start int) int {
	for i := start; start > 0 && i < len(word); i++ {
		if next := skip(word, i+1, identifier); (word[i] == ',' || word[i] == ' ') && next > i+1 && (at(word, next) == '=' || at(word, next) == '.') {
			return i
		}
	}
	if service := bytes.LastIndexByte(word, '@'); at(word, start-1) == '/' && service > start {
		return service // user/password@service
	}
	return len(word)
}

var shells = setOf(`sh bash zsh ssh su eval`)

func (c commandLine) runsScript(i int) bool {
	return strings.Contains(c.words[i].Text, "$(") || commandLine{words: c.words[:i]}.has(shells)
}

// argument judges word i, and returns where in it the value starts.
func (f *Finder) argument(c commandLine, i int) (start int, kind Kind) {
	text := []byte(c.words[i].Text)
	if i == 0 || len(text) == 0 {
		return 0, None
	}
	before, isFlag := []byte(c.words[i-1].Text), text[0] == '-'
	if joined, ok := c.passwordFlag(i); ok {
		return joined, Secret
	}
	name := before
	if equals := bytes.IndexByte(text, '='); equals > 0 && equals < len(text)-1 && text[equals+1] != '=' && all(text[:equals], token) && !IsSecretFlag(before) {
		name, start = text[:equals], equals+1
	} else if isFlag {
		return 0, None
	}
	value, class := text[start:], Classify(name)
	if string(name) == "--from-literal" {
		start += bytes.IndexByte(value, '=') + 1
	}
	named := start > 0 || at(name, 0) == '-' && all(name, token) || i > 1 && settingVerbs.has([]byte(c.words[i-2].Text)) && len(name) > len("secrets")
	switch {
	case isReference(value), c.words[i].Dynamic && value[0] == '$', value[0] == '@', hasAt(value, 0, "file://"):
	case string(name) == "--secret" && IsSecretName(value):
	case c.words[0].Text == "sqlplus" && bytes.IndexByte(text, '/') > 0:
		return bytes.IndexByte(text, '/') + 1, Secret
	case start > 0 && (string(before) == "-b" || string(before) == "--cookie") && c.spells("curl"):
		return start, Secret
	case hasAt(before, 0, "/user:") && text[0] != '/' && c.spells("net"):
		return 0, Secret
	case hasAt(text, 0, "/p:") && mayBePassword(text[len("/p:"):]) && !bytes.Contains(text, []byte("=")): // xfreerdp's, not msbuild's
		return len("/p:"), Secret
	case strings.EqualFold(string(before), "ConvertTo-SecureString"):
		return 0, Secret
	case class == Credential && named && !hasAt(name, 0, "--no-") && !isFile(value), string(name) == "--key" && !isLocation(value) && !isIdentifier(value):
		return start, Secret
	case c.secret && valueFlags.has(name) && (len(name) > 2 || c.stores), c.stores && start > 0 && (!isFlag || valueFlags.has(name)) && class != Identifier && class != Name:
		return start, Secret
	case !isFlag && c.isLastOperand(i) && (c.has(secretLast) && i > 2 && !isLocation(text) && (!c.spells("htpasswd") || c.hasShortFlag('b')) || c.followsSecretVerb(i)):
		return 0, Secret
	case named && len(name) > 2 && (class == Personal || class == Address || class == Party):
		return start, f.Judge(value, class)
	case named && (class == Identifier || class == Digest || class == Name):
	case len(name) == 2 && name[0] == '-' && strings.IndexByte("pPwak", name[1]) >= 0 && (likenessOf(value) >= likely || mayBePassword(value) && c.has(userFlags)):
		return start, Secret
	case LooksSecret(value) && (c.secret || hasUnknownWord(value) && !all(value, hex)):
		return start, Secret
	}
	return 0, None
}

func hasUnknownWord(value []byte) bool {
	known, unknown := countWords(value)
	return unknown > 0 || known == 0 || isScrambled(value)
}

// isFile is true of a path that cannot be a password.
func isFile(value []byte) bool {
	return isLocation(value) && (value[0] == '/' || value[0] == '.' || value[0] == '~')
}

// followsSecretVerb is true of x in "redis-cli AUTH x" and "mysqladmin password x".
func (c commandLine) followsSecretVerb(i int) bool {
	switch c.words[i-1].Text {
	case "AUTH", "auth":
		return c.spells("redis-cli")
	case "password":
		return c.spells("mysqladmin")
	case "login":
		return c.spells("vault")
	}
	return c.spells("openssl") && c.spells("passwd") && c.words[i].Text != "passwd" ||
		i > 2 && c.words[i-2].Text == "user" && c.words[i-3].Text == "net" && c.words[i].Text[0] != '/'
}

func (c commandLine) isLastOperand(i int) bool {
	return i == len(c.words)-1 || strings.HasPrefix(c.words[i+1].Text, "/") && c.spells("net")
}

func (c commandLine) hasShortFlag(letter rune) bool {
	return slices.ContainsFunc(c.words, func(w meaning.Word) bool {
		return strings.HasPrefix(w.Text, "-") && !strings.HasPrefix(w.Text, "--") && strings.ContainsRune(w.Text, letter)
	})
}

// passwordFlag reports whether word i is, or ends in, the password of a program
// that takes one after a letter.
func (c commandLine) passwordFlag(i int) (start int, ok bool) {
	for _, p := range passwordFlags {
		flag, at := "-"+string(p.flag), i-1
		if p.joined {
			start, at = len(flag), i
		} else {
			start = 0
		}
		text := c.words[at].Text
		earlier := commandLine{words: c.words[:at]}
		if strings.HasPrefix(text, flag) && p.joined == (text != flag) && earlier.has(p.programs) && !earlier.spells(flag) && !isReference([]byte(c.words[i].Text[start:])) {
			return start, true
		}
	}
	return 0, false
}

// inside searches a word that may be SQL, a script, or the text of a file.
func (f *Finder) inside(line []byte, w meaning.Word, script bool) {
	var spans []Span
	sql, isSQL := meaning.SQLInWord(w.Text)
	switch {
	case isSQL:
		spans = f.nested().InSQL([]byte(sql))
	case script:
		sql, spans = w.Text, f.nested().InCommand([]byte(w.Text))
	default:
		sql, spans = w.Text, f.nested().InText([]byte(w.Text), Neutral)
	}
	for _, s := range spans {
		offset := len(w.Text) - len(sql)
		f.addInWord(line, w, Span{offset + s.Start, offset + s.End, s.Kind})
	}
}

// addInWord masks a span of a word's text where the line spells it. If quoting
// hides it there, the whole word goes.
func (f *Finder) addInWord(line []byte, w meaning.Word, s Span) {
	source, part := line[w.Start:w.End], []byte(w.Text[s.Start:s.End])
	if i := bytes.Index(source, []byte(w.Text)); i >= 0 {
		f.add(w.Start+i+s.Start, w.Start+i+s.End, s.Kind)
		return
	}
	if len(part) > 0 && !bytes.Contains(source, part) {
		f.add(w.Start, w.End, s.Kind)
	}
	for from := 0; len(part) > 0; {
		i := bytes.Index(source[from:], part)
		if i < 0 {
			return
		}
		from += i + len(part)
		f.add(w.Start+from-len(part), w.Start+from, s.Kind)
	}
}
