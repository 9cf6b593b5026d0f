package config

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/decklog/decklog/internal/human"
)

// written is the value as the file has it, with no variable expanded.
func (v value) written() string { return unshield(v.node.Value) }

// invalid says why the value will not do. Use failf for one that may be secret.
func (v value) invalid(why string) { v.failf("%s%s: %s", v.name, quoted(v.written()), why) }

// textOrEmpty reads any single value as text, with variables expanded.
func (v value) textOrEmpty() string {
	if v.node.Kind != yaml.ScalarNode || isNull(v.node) {
		v.expected("a single value")
		return ""
	}
	s, err := Expand(v.written())
	if err != nil {
		v.failf("%s: %v", v.name, err)
	}
	return s
}

func (v value) text() string {
	s := strings.TrimSpace(v.textOrEmpty())
	if s == "" {
		v.invalid("the value is empty")
	}
	return s
}

// is reports whether the value is one of words, in any case.
func (v value) is(words ...string) bool {
	return v.node.Kind == yaml.ScalarNode && slices.Contains(words, strings.ToLower(v.text()))
}

// choice returns the value's position among words.
func (v value) choice(words ...string) int {
	i := slices.Index(words, strings.ToLower(v.text()))
	if i < 0 {
		last := len(words) - 1
		v.invalid("expected " + strings.Join(words[:last], ", ") + " or " + words[last])
	}
	return max(i, 0)
}

func (v value) asBoolean() (on, ok bool) {
	on = v.is("true", "yes", "on")
	return on, on || v.is("false", "no", "off")
}

func (v value) boolean() bool {
	if on, ok := v.asBoolean(); ok {
		return on
	}
	return v.choice("true", "false") == 0
}

// count reads a whole number above zero.
func (v value) count() int {
	n, err := strconv.ParseInt(strings.ReplaceAll(v.text(), "_", ""), 10, 32)
	if err != nil || n < 1 {
		v.invalid("expected a whole number from 1 to about 2 billion") // the exact bound would be masked as a phone number
	}
	return int(n)
}

func (v value) durationOrZero() time.Duration {
	d, err := human.ParseDuration(v.text())
	if err != nil {
		v.invalid(err.Error())
	}
	return d
}

func (v value) duration() time.Duration {
	d := v.durationOrZero()
	if d == 0 {
		v.invalid("must be more than zero")
	}
	return d
}

// path makes a path absolute. An empty one, as from ${LOG:-}, stays empty.
func (v value) path() string {
	p := strings.TrimSpace(v.textOrEmpty())
	if p == "" {
		return ""
	}
	if v.is("true", "false") {
		v.invalid("expected a path")
	}
	if err := human.CheckPath(p); err != nil {
		v.failf("%s: %v", v.name, err)
	}
	if p[0] == '~' && (len(p) == 1 || os.IsPathSeparator(p[1])) {
		home, err := os.UserHomeDir()
		if err != nil {
			v.failf("%s: cannot expand ~: %v", v.name, err)
		}
		p = home + p[1:]
	}
	if filepath.IsAbs(p) {
		return filepath.Clean(p)
	}
	return filepath.Join(v.file.dir, p)
}

func (v value) httpURL() string {
	s := v.text()
	if _, err := human.ParseURL(s); err != nil {
		v.failf("%s: %v", v.name, err)
	}
	return s
}
