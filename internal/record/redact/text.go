package redact

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/decklog/decklog/internal/human"
	"github.com/decklog/decklog/internal/record/redact/sensitive"
)

// Text masks secrets and personal data in a diagnostic or a line of stray
// output, and cuts nothing.
func Text(s string) string {
	m := newMasker(All, false)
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
	return oneLine(Text(s), maxLabel)
}

// TypedRecord spells a record as rows have it: a file's path is masked like the arguments.
func TypedRecord(typed string) string {
	path, isFile := strings.CutPrefix(typed, "file:")
	if !isFile || hasMark(path) {
		return typed
	}
	arguments := append(appendEscaped([]byte(`{"path":"`), []byte(path), 0), `"}`...)
	if records := Clean(Call{Arguments: arguments}, Rules{}).Records; len(records) == 1 && hasMark(records[0]) {
		return records[0]
	}
	return typed
}

// TypedProject spells a project as rows have it.
func TypedProject(typed string) string {
	if hasMark(typed) {
		return typed
	}
	return Text(typed)
}

func hasMark(text string) bool {
	return slices.ContainsFunc(sensitive.Marks[sensitive.Secret:], func(mark string) bool { return strings.Contains(text, mark) })
}

// visibleText makes every space a plain one, and drops what does not show.
func visibleText(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) || r == utf8.RuneError }) {
		return s
	}
	var b strings.Builder
	for i, r := range s {
		switch {
		case unicode.IsSpace(r):
			b.WriteByte(' ')
		case unicode.IsGraphic(r) || human.JoinerAt(s, i):
			b.WriteRune(r)
		}
	}
	return b.String()
}

// oneLine makes a masked text visible, and cuts it to most bytes. It masks once
// more if it dropped a character, since that can complete a secret.
func oneLine(s string, most int) string {
	visible := visibleText(s)
	if visible != s {
		s = Text(visible)
	}
	if s = strings.TrimSpace(s); len(s) <= most {
		return s
	}
	end := most - len(markCut)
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
