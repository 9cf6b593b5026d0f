package config

import (
	"strconv"
	"strings"
	"time"
)

// Alert fires when too many of the recent calls failed.
type Alert struct {
	Name      string
	ErrorRate float64       // above 0, at most 1
	Over      time.Duration // the window; 5 minutes unless set
	MinCalls  int           // fewer calls in the window say nothing; 1 unless set
	Webhook   string        // the URL itself may be a secret
}

func readAlerts(v value) []Alert {
	lines := map[string]int{}
	return readEach(v.list(), func(v value) Alert {
		a := Alert{Over: 5 * time.Minute, MinCalls: 1}
		v.fields(fields{
			"name":       func(v value) { a.Name = v.text() },
			"error_rate": func(v value) { a.ErrorRate = v.share() },
			"over":       func(v value) { a.Over = v.duration() },
			"min_calls":  func(v value) { a.MinCalls = v.count() },
			"webhook":    func(v value) { a.Webhook = v.httpURL() },
		}, "name", "error_rate", "webhook")
		if first, ok := lines[a.Name]; ok {
			v.failf("the alert on line %d has the same name", first)
		}
		lines[a.Name] = v.line
		return a
	})
}

// share reads a part of a whole, as 0.2 or 20%.
func (v value) share() float64 {
	text, percent := strings.CutSuffix(v.text(), "%")
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if percent {
		x /= 100
	}
	if inRange := x > 0 && x <= 1; err != nil || !inRange {
		v.invalid("expected a share above 0 and at most 1, such as 0.2 or 20%")
	}
	return x
}
