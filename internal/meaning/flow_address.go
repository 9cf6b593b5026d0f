package meaning

import (
	"net/netip"
	"strings"
	"unicode"

	"github.com/decklog/decklog/internal/call"
)

func isOutside(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return !ip.IsLoopback() && !ip.IsUnspecified()
	}
	return host != "localhost" && !strings.HasSuffix(host, ".localhost")
}

// fetchFlows are those of a request for the addresses in a text. It sends if one of them seems to carry data.
func fetchFlows(text []byte) call.Flow {
	for word := range strings.FieldsFuncSeq(strings.NewReplacer(`\/`, "/", `\u0026`, "&").Replace(string(text)), func(c rune) bool { return c == '"' || c == ' ' }) {
		if _, address, isURL := strings.Cut(word, "://"); (isURL || strings.Contains(word, "?") && strings.Contains(word, "=")) && carriesData(address, word) {
			return call.FlowUntrusted | call.FlowFetch | call.FlowSend
		}
	}
	return call.FlowUntrusted | call.FlowFetch
}

// carriesData is true of an address with a query that does more than choose a
// view, or with a part that reads like encoded bytes.
func carriesData(address, whole string) bool {
	const views words = " tab page per_page limit v version view lang language hl locale ref branch plain raw format sort state type "
	const (
		longestView = 24
		longestWord = 23
		commitID    = 40
	)
	whole = whole[:indexOrEnd(whole, "#")]
	_, query, _ := strings.Cut(whole, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); pair != "" && (!views.has(name) || len(value) > longestView) {
			return true
		}
	}
	address = address[:indexOrEnd(address, "?#")]
	for part := range strings.FieldsFuncSeq(address, func(c rune) bool { return strings.ContainsRune("/.-_", c) }) {
		if len(part) > longestWord && strings.ContainsFunc(part, unicode.IsDigit) && (len(part) != commitID || strings.Trim(part, "0123456789abcdef") != "") {
			return true
		}
	}
	return isUnknown(whole) || strings.Contains(address, "=") || strings.Contains(address[:indexOrEnd(address, "/")], "@")
}
