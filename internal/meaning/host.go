package meaning

import (
	"slices"
	"strings"
)

// addressesIn finds the URLs in a sentence, which is how Gemini CLI is told what to fetch.
func (r *reader) addressesIn(text string) {
	for word := range strings.FieldsSeq(text) {
		if i := strings.Index(strings.ToLower(word), "http"); i >= 0 && isURL([]byte(word[i:])) {
			r.address(strings.TrimRight(word[i:], `)]>"'`))
		}
	}
}

// urlValue takes an argument that is a URL or a host.
func (r *reader) urlValue(v value, dir string) {
	r.addURL(v.text, func(name string) { r.path(value{kind: Path, key: v.key, text: name}, dir) })
}

// address takes a URL, git's user@host:path, or a host.
func (r *reader) address(text string) {
	r.addURL(text, func(name string) { r.use(Word{Text: name}, "", reads) })
}

func (r *reader) addURL(text string, addFile func(name string)) {
	if name, ok := fileOfURL(text); ok {
		addFile(name)
	} else if host, _ := SplitURL(text); host != "" && !slices.Contains(r.Hosts, host) {
		r.Hosts = bounded(r, r.Hosts, host)
	}
	if other, differs := r.otherReading(text); differs {
		r.addURL(other, addFile)
	}
}

// SplitURL returns the host and the path of a URL, whose scheme may be missing.
// It takes what net/url refuses, since servers do.
func SplitURL(text string) (host, path string) {
	text = strings.TrimSpace(text)
	if scheme, rest, ok := strings.Cut(text, "://"); ok && !strings.ContainsAny(scheme, "/?#") {
		text = rest
	}
	text = text[:indexOrEnd(text, "?# \n")]
	end := indexOrEnd(text, `/\`)
	host, path = text[:end], text[end:]
	host = host[strings.LastIndexByte(host, '@')+1:]
	if ipv6, ok := strings.CutPrefix(host, "["); ok {
		host = ipv6[:indexOrEnd(ipv6, "]")]
	} else {
		host = host[:indexOrEnd(host, ":;,")]
	}
	return strings.TrimSuffix(strings.ToLower(host), "."), path
}

// hosts finds the machines that a program is told to reach.
func (r *reader) hosts(program string, args []Word, line commandLine) {
	for i, w := range args {
		_, value, _ := strings.Cut(w.Text, "=")
		switch {
		case isURL([]byte(w.Text)):
			r.address(w.Text)
		case isURL([]byte(value)):
			r.address(value)
		case i > 0 && (args[i-1].Text == "--host" || args[i-1].Text == "-h" && (sqlClients.has(program) || program == "redis-cli")):
			r.address(w.Text)
		}
	}
	for i, w := range line.operands {
		host, _ := SplitURL(w.Text)
		switch {
		case isURL([]byte(w.Text)), w.Dynamic && r.examination == nil:
		case program == "ssh" && i == 0,
			words(" scp rsync sftp git ").has(program) && isRemote(w.Text) && (program != "git" || strings.Contains(w.Text, "@") && !strings.Contains(w.Text, " ")),
			words(" curl wget ping nc telnet dig ").has(program) && (strings.Contains(host, ".") || host == "localhost" || isUnknown(host)) &&
				!strings.ContainsAny(host, ` ={"`) && w.Text[0] != '.':
			r.address(w.Text)
		}
	}
}

// isRemote is true of host:path.
func isRemote(text string) bool {
	host, _, ok := strings.Cut(text, ":")
	return ok && !IsAbs(text) && !strings.Contains(host, "/")
}
