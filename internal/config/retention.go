package config

import (
	"strings"
	"time"

	"github.com/decklog/decklog/internal/human"
)

// Retention says how long rows are kept. A nil field is one on which the file
// is silent; a zero is one that it switches off.
type Retention struct {
	Age       *time.Duration
	MaxSize   *int64
	Archive   *string
	SealedAge *time.Duration
}

// A smaller number with no unit is likelier to mean megabytes than bytes, and
// taking it for bytes would delete the log.
const smallestBareSize = 100_000

func (r *Retention) read(v value) {
	if v.isMapping() {
		v.fields(fields{"age": r.readAge, "max_size": r.readMaxSize, "archive": r.readArchive, "sealed": r.readSealedAge})
		return
	}
	r.readAge(v)
}

func (r *Retention) readAge(v value) {
	r.Age = new(time.Duration)
	if v.is("forever") || v.isOff() {
		return
	}
	if *r.Age = v.durationOrZero(); *r.Age == 0 {
		v.invalid(`must be more than zero; "forever" keeps every row`)
	}
}

// readSealedAge takes no "none" or "off", which could be meant as keeping nothing, or all.
func (r *Retention) readSealedAge(v value) {
	r.SealedAge = new(time.Duration)
	if !v.is("forever") {
		*r.SealedAge = v.duration()
	}
}

func (r *Retention) readMaxSize(v value) {
	v.onlyOnce(r.MaxSize != nil)
	r.MaxSize = new(int64)
	if v.isOff() {
		return
	}
	text := v.text()
	size, err := human.ParseSize(text)
	switch {
	case err != nil:
		v.invalid(err.Error())
	case size == 0:
		v.invalid(`must be more than zero; "none" sets no limit`)
	case size < smallestBareSize && strings.Trim(text, "0123456789.") == "":
		v.invalid("the number has no unit: add MB or GB")
	}
	*r.MaxSize = size
}

func (r *Retention) readArchive(v value) {
	v.onlyOnce(r.Archive != nil)
	switch {
	case v.textOrEmpty() == "": // an unset variable must not switch archiving off
	case v.isOff():
		r.Archive = new("")
	default:
		r.Archive = new(v.path())
	}
}

func (v value) isOff() bool { return v.is("none", "off", "false", "no") }

func (v value) onlyOnce(alreadySet bool) {
	if alreadySet {
		v.failf("%s is set twice: under retention and beside it", v.name)
	}
}
