//go:build !decklog_nopostgres

package store

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// settings are the server's settings that a URL names, such as search_path. A
// pooler refuses or drops them at start-up, so we apply them with SQL.
type settings []setting

type setting struct{ name, value string }

// takeSettings removes them from a connection's start-up parameters. Words of
// options that set nothing stay: some proxies route by them.
func takeSettings(params map[string]string) (all settings) {
	optionWord, escaped := regexp.MustCompile(`(?:\\.|\S)+`), regexp.MustCompile(`\\(.)`)
	optionSetting := regexp.MustCompile(`^-[c-]([^=]+)=(.*)$`) // -cname=value or --name=value
	var others []string
	for words := optionWord.FindAllString(params["options"], -1); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-c" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		if m := optionSetting.FindStringSubmatch(escaped.ReplaceAllString(word, "$1")); m != nil {
			all = append(all, setting{strings.ReplaceAll(m[1], "-", "_"), m[2]})
		} else {
			others = append(others, word)
		}
	}
	delete(params, "options")
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if name != "application_name" && name != "client_encoding" {
			all = append(all, setting{name, params[name]})
			delete(params, name)
		}
	}
	if len(others) > 0 {
		params["options"] = strings.Join(others, " ")
	}
	return all
}

// value returns what a setting ends up as, or "".
func (all settings) value(name string) (value string) {
	for _, s := range all {
		if s.name == name {
			value = s.value
		}
	}
	return value
}

// sql returns statements that apply the settings to the transaction, or else to the session.
func (all settings) sql(local bool) string {
	var statements strings.Builder
	for _, s := range all {
		if local && s.name == "default_transaction_read_only" { // the transaction has begun
			s.name = "transaction_read_only"
		}
		fmt.Fprintf(&statements, "SELECT set_config(%s, %s, %t);", literal(s.name), literal(s.value), local)
	}
	return statements.String()
}

func literal(text string) string {
	return "E'" + strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `'`, `''`) + "'"
}
