package sensitive

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These end a file's name, as in icon@2x.png, and no domain.
var fileExtensions = setOf(`png jpg jpeg gif svg webp avif ico js mjs ts css json yaml yml txt
	tgz gz service socket timer`)

// addresses finds what stands around an @: a URL's password, or an email address.
func (f *Finder) addresses() {
	for i := 0; ; i++ {
		next := bytes.IndexByte(f.text[i:], '@')
		if next < 0 {
			return
		}
		i += next
		if start, ok := passwordBefore(f.text, i); ok {
			if f.mode != exact || !IsPlaceholder(f.text[start:i], true) {
				f.add(start, i, Secret)
			}
		} else if start, end := localPart(f.text, i), domain(f.text, i+1); start < i && end > 0 {
			if !isRemote(f.text, start, i, end) {
				f.add(start, end, Email)
			}
		} else if start < i && f.mode != exact && isSignIn(f.text, start, i) {
			f.add(start, i, Secret)
		}
	}
}

// passwordBefore finds the secret in scheme://user:password@, scheme://token@
// and user:password@tcp(host).
func passwordBefore(text []byte, sign int) (start int, ok bool) {
	const longest, shortestToken = 512, 16
	start = sign
	for start > max(0, sign-longest) && !is(text, start-1, space) && text[start-1] != '"' {
		start--
	}
	if scheme := bytes.LastIndex(text[start:sign], []byte("://")); scheme >= 0 {
		start += scheme + len("://")
	} else if !hasAt(text, sign, "@tcp(") && !hasAt(text, sign, "@unix(") {
		return 0, false
	}
	user, password, hasPassword := bytes.Cut(text[start:sign], []byte(":"))
	if bytes.ContainsAny(user, "/?#[") {
		return 0, false
	}
	if !hasPassword {
		return start, len(user) >= shortestToken && all(user, identifier)
	}
	// People leave / and @ unescaped in a password, so only two signs show
	// that the path has begun: a port before it, or a host.
	if port := skip(password, 0, digit); port > 0 && strings.IndexByte("/?", at(password, port)) >= 0 {
		return 0, false
	}
	_, rest, _ := bytes.Cut(password, []byte("@"))
	if path := bytes.IndexAny(rest, "/?"); path >= 0 && bytes.ContainsAny(rest[:path], ".:") {
		return 0, false
	}
	return start + len(user) + 1, true
}

// isRemote is true of git@host:repo, deploy@host:/srv and ssh deploy@host.
func isRemote(text []byte, start, sign, end int) bool {
	return string(text[start:sign]) == "git" && (at(text, end) == ':' || at(text, end) == '/') ||
		hasAt(text, end, ":/") || hasAt(text, end, ":~") || hasAt(text, start-len("ssh "), "ssh ")
}

// isSignIn is true of the password in root:harbor330@10.0.0.4 and in Oracle's
// app/harbor330@db, and not of an image's tag or a package's name.
func isSignIn(text []byte, start, sign int) bool {
	before, word := at(text, start-1), text[start:sign]
	return (before == ':' || before == '/') && is(text, start-2, alnum) && !hasAt(text, sign, "@sha") && (isWordAndNumber(word) || LooksSecret(word))
}

// localPart returns where the address that has its @ at sign begins.
func localPart(text []byte, sign int) int {
	const longest = 256
	start := sign
	last, _ := utf8.DecodeLastRune(text[:sign])
	for start > max(0, sign-longest) {
		r, size := utf8.DecodeLastRune(text[:start])
		if !strings.ContainsRune("._%+-'", r) && !continuesWord(r, last) {
			break
		}
		start -= size
	}
	for start < sign && (text[start] == '\'' || text[start] == '.') {
		start++
	}
	return start
}

// domain returns the end of the mail domain that begins at start, or 0.
func domain(text []byte, start int) (end int) {
	const longest = 255
	major := start
	if at(text, major) == 'v' {
		major++
	}
	if dot := skip(text, major, digit); dot > major && at(text, dot) == '.' && is(text, dot+1, digit) {
		return 0 // package@1.2.3-rc.final
	}
	for i := start; i-start < longest; i++ {
		label := i
		first, _ := utf8.DecodeRune(text[i:])
		for i < len(text) && i-start < longest {
			r, size := utf8.DecodeRune(text[i:])
			if r != '-' && !continuesWord(r, first) {
				break
			}
			i += size
		}
		if name := skip(text[:i], label, letter|foreign); label > start && name-label >= 2 {
			end = name
			if hasAt(text, label, "xn--") {
				end = i
			}
			if at(text, i) != '.' && fileExtensions.has(text[label:name]) && bytes.IndexByte(text[start:], '.') == label-start-1 {
				return 0
			}
		}
		if i == label || at(text, i) != '.' {
			break
		}
	}
	return end
}

// continuesWord reports whether r belongs to the same word as other. In a
// script without spaces, a change of script is all that ends a word.
func continuesWord(r, other rune) bool {
	if r < utf8.RuneSelf {
		return chars[r]&alnum != 0
	}
	return unicode.In(r, unicode.L, unicode.M) && unspaced(r) == unspaced(other)
}

func unspaced(r rune) bool {
	return r >= 0x0E00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana,
		unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}
