package redact

import (
	"bytes"
	"net/netip"
	"strings"
	"time"

	"github.com/decklog/decklog/internal/meaning"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// Placeholders are the texts by which Mask's replacements can be told from real values.
var Placeholders = append([]string{"redacted.invalid", "%5Bsecret%5D"}, sensitive.Marks[sensitive.Secret:]...)

// inFormat respells a masked string so that it has the format of the original.
// A client checks structured content against the tool's schema, formats included.
func inFormat(original, masked []byte) []byte {
	text := string(original[:min(len(original), textMargin)])
	isMark := masked[0] == '[' && bytes.IndexByte(masked, ']') == len(masked)-1
	parses := func(layout string) bool {
		_, err := time.Parse(layout, text)
		return err == nil
	}
	address, _ := netip.ParseAddr(text)
	isURI := meaning.Other.Of(original) == meaning.URL || strings.HasPrefix(text, "mailto:") || strings.HasPrefix(text, "tel:")
	switch {
	case strings.ContainsAny(text, " \n"):
		return masked
	case isURI && isMark:
		return []byte("https://redacted.invalid/")
	case isURI:
		for _, mark := range sensitive.Marks[sensitive.Secret:] {
			masked = bytes.ReplaceAll(masked, []byte(mark), []byte("%5B"+mark[1:len(mark)-1]+"%5D"))
		}
		return masked
	case !isMark:
		return masked
	case strings.IndexByte(text, '@') > 0 && strings.LastIndexByte(text, '.') > strings.IndexByte(text, '@'):
		return []byte("redacted@redacted.invalid")
	case parses(time.DateOnly):
		return []byte("0001-01-01")
	case parses(time.RFC3339):
		return []byte("0001-01-01T00:00:00Z")
	case len(text) == 36 && strings.Count(text, "-") == 4 && text[8] == '-':
		return []byte("00000000-0000-0000-0000-000000000000")
	case address.Is4():
		return []byte("0.0.0.0")
	case address.Is6():
		return []byte("::")
	}
	return masked
}
