package redact

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// Text masks secrets and personal data in a diagnostic or a line of stray
// output, and cuts nothing.
func Text(s string) string {
	m := newMasker(All)
	defer m.release()
	if masked, changed := m.text([]byte(s), spot{}); changed {
		return string(masked)
	}
	return s
}

// Label makes a self-declared name fit to store: masked, without control or
// invisible characters, and at most 128 bytes.
func Label(s string) string {
	if len(s) > textWindow {
		return markCut
	}
	// Masking comes both before and after, since dropping a character can
	// hide a secret as well as complete one.
	s = Text(s)
	visible := strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsGraphic(r):
			return r
		}
		return -1
	}, s)
	if visible != s {
		s = Text(visible)
	}
	if s = strings.TrimSpace(s); len(s) <= maxLabel {
		return s
	}
	end := maxLabel - len(markCut)
	for !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end] + markCut
}

// Command makes a command line fit for a message.
func Command(argv []string) string {
	secret := sensitive.Marks[sensitive.Secret]
	shown := make([]string, len(argv))
	previous := ""
	for i, arg := range argv {
		name, _, assigns := strings.Cut(arg, "=")
		user, _, hasPassword := strings.Cut(arg, ":")
		switch {
		case sensitive.IsSecretFlag([]byte(previous)), previous == "-p" && strings.Trim(arg, "0123456789:") != "":
			shown[i] = secret
		case hasPassword && (previous == "-u" || previous == "--user"):
			shown[i] = Text(user) + ":" + secret
		case assigns && sensitive.IsSecretFlag([]byte("--"+strings.TrimLeft(name, "-"))):
			shown[i] = Text(name) + "=" + secret // the whole word, spaces and all
		default:
			shown[i] = Text(arg)
		}
		if arg == "" || strings.ContainsFunc(shown[i], func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			shown[i] = strconv.Quote(shown[i])
		}
		previous = arg
	}
	return strings.Join(shown, " ")
}
