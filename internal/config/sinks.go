package config

import (
	"net/http"
	"slices"
)

// Sink is a collector that gets every row, audit entry and checkpoint. OTLP and Headers may hold secrets.
type Sink struct {
	Name    string // of its cursor in the store
	OTLP    string
	Headers http.Header
}

func readSinks(v value) (sinks []Sink) {
	for _, v := range v.list() {
		var s Sink
		v.fields(fields{
			"name":    func(v value) { s.Name = v.text() },
			"otlp":    func(v value) { s.OTLP = v.httpURL() },
			"headers": func(v value) { s.Headers = readHeaders(v) },
		}, "name", "otlp")
		switch {
		case !isName(s.Name):
			v.failf("a sink %s", nameRule)
		case slices.ContainsFunc(sinks, func(other Sink) bool { return other.Name == s.Name }):
			v.failf("another sink has the name%s", quoted(s.Name))
		}
		sinks = append(sinks, s)
	}
	return sinks
}

// watchSinks tells the alerts on sink_lag which sinks there are.
func (c *Config) watchSinks() {
	for i, a := range c.Alerts {
		for _, s := range c.Sinks {
			if a.Kind == AlertSinkLag {
				c.Alerts[i].Sinks = append(c.Alerts[i].Sinks, s.Name)
			}
		}
	}
}
