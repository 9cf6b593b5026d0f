package meaning

import (
	"bytes"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// Most servers read a URL by the WHATWG standard, whose parser rewrites much that
// others take as it stands. A rule must hold for both readings.

const webSchemes words = " http https ws wss ftp "

// asParsed returns a file or web URL with the blanks and slashes that the parser makes of it, and any other as it is.
func asParsed(text string) (parsed string, web bool) {
	parsed = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' })
	for _, dropped := range [...]string{"\t", "\n", "\r"} {
		parsed = strings.ReplaceAll(parsed, dropped, "")
	}
	scheme, rest, found := strings.Cut(parsed, ":")
	switch lower := strings.ToLower(scheme); {
	case found && lower == "file":
		return scheme + ":/" + strings.TrimPrefix(strings.ReplaceAll(rest, `\`, "/"), "/"), false
	case found && webSchemes.has(lower):
		return scheme + "://" + strings.TrimLeft(rest, `/\`), true
	}
	return text, false
}

// isOddHost reports whether the parser makes another name of a web URL's host, as of 0x7f.1, a%2eb or a wide letter.
func isOddHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return address.String() != host || address.Is4In6()
	}
	last := host[strings.LastIndexByte(host, '.')+1:]
	return strings.HasPrefix(last, "0x") || last != "" && strings.Trim(last, "0123456789") == "" ||
		strings.ContainsFunc(host, func(r rune) bool { return r == '%' || r >= utf8.RuneSelf })
}

// oddURI finds what else is rewritten, by the parser or by a server that decodes.
var oddURI = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^:/]*[A-Z][^:/]*:` + // a capital in the scheme
		"|^[^/]*:.*[ \"<>`{}]|^ |[^ -~]" + // what is trimmed, dropped or escaped
		`|^[^?#]*/[.][.]?([/?#]|$)` + // a dot segment
		`|%(?i:2[de]|3[0-9]|[46][1-9a-f]|[57][0-9a]|5f|7e)|%([a-f][[:xdigit:]]|[[:xdigit:]][a-f])` + // a needless escape, or one in lower case
		`|^[^/?#]*//([^/?#]*(:|([;=@[-^|]|:[^/?#]*:)[^/?#]*))?@` + // a user or password that is empty, or would be escaped
		`|^[^/?#]*//[^/?#]*:(0[0-9]+)?([/?#]|$)` + // an empty or padded port
		`|^(https?|wss?|ftp|file):([^?#]*(\\|[?][^#]*')|//[^/?#]*([A-Z]|[.][:/]|[?#]|$))` + // a backslash or a query's quote; a host's capital or last dot; no path
		`|^file:(/?([^/]|$)|//localhost/|///[A-Za-z][|])` + // other spellings of file:/// and of a drive
		`|^((http|ws)://[^/?#]*:80|(https|wss)://[^/?#]*:443|ftp://[^/?#]*:21)/`) // the default port
})

// IsOddURI reports whether a server may rewrite a URI before it looks the resource up.
func IsOddURI(uri string) bool {
	parsed, web := asParsed(uri)
	host, _ := SplitURL(uri)
	return parsed != uri || (web || strings.HasPrefix(uri, "file:") || strings.Contains(host, ":")) && isOddHost(host) || oddURI().MatchString(uri)
}

func namesURL(key []byte) bool {
	key = bytes.TrimRight(key, "sS")
	end := key[max(0, len(key)-3):]
	return bytes.EqualFold(end, []byte("url")) || bytes.EqualFold(end, []byte("uri"))
}

// keepOddURL keeps what does not start like a URL and yet parses as one, such as https:host.
func (r *reader) keepOddURL(key, raw []byte) {
	if bytes.HasPrefix(raw, []byte("data:")) { // which may be too long to read
		return
	}
	text := r.text(raw)
	if parsed, _ := asParsed(text); parsed != text {
		r.keep(value{kind: URL, key: key, text: parsed})
	}
}

// otherReading returns a URL as the parser has it, if that differs and a rule is asking.
func (r *reader) otherReading(text string) (other string, differs bool) {
	if r.examination == nil {
		return "", false
	}
	parsed, web := asParsed(text)
	if host, _ := SplitURL(parsed); web && !isUnknown(host) && isOddHost(host) {
		return Unknown, true
	}
	return parsed, parsed != text
}

// unescape leaves a % that starts no escape as it is, as Python's servers do.
func unescape(text string) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if n, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}
