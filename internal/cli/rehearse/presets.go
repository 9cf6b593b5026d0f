package rehearse

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/decklog/decklog/internal/config"
	"github.com/decklog/decklog/internal/guard/policy"
	"github.com/decklog/decklog/internal/record/calllog"
)

// presetTrial takes a log's calls through every preset.
type presetTrial struct {
	*replayer
	counts map[string]*presetCount
}

type presetCount struct {
	examined           int64  // calls that name the kind of thing that it looks at
	stopped, undecided int64  // of those that succeeded
	example            string // the id of one of these
}

func newPresetTrial(log Log) (*presetTrial, error) {
	t := &presetTrial{counts: map[string]*presetCount{}}
	var names []string
	for _, p := range config.Presets() {
		names, t.counts[p.Name] = append(names, p.Name), new(presetCount)
	}
	cfg, err := config.Parse("presets", []byte("use: ["+strings.Join(names, ", ")+"]"))
	if err != nil {
		return nil, err
	}
	rules, err := policy.New(cfg, policy.Overrides{})
	if err != nil {
		return nil, err
	}
	t.replayer = newReplayer(log, cfg, rules)
	return t, nil
}

func (t *presetTrial) add(row *calllog.Row) {
	findings, sure, maybe := t.rules.TryPresets(t.past(row))
	if ran(row) {
		t.marks.set(t.rules, row, Allowed, sure, maybe)
	}
	for name, finding := range findings {
		c := t.counts[name]
		if finding.Examined {
			c.examined++
		}
		switch {
		case !row.OK():
		case finding.Denied:
			if c.stopped == 0 {
				c.example = row.ID
			}
			c.stopped++
		case finding.Undecided:
			c.undecided, c.example = c.undecided+1, cmp.Or(c.example, row.ID)
		}
	}
}

// presets switches on those that would have stopped nothing which succeeded.
func (d *draft) presets(t *presetTrial) {
	for _, p := range config.Presets() {
		c := t.counts[p.Name]
		if c.examined+c.stopped == 0 {
			continue
		}
		d.linef("  # %s", p.Summary)
		if c.example == "" {
			d.linef("  - %s  # it looked at %s, and would have stopped none that succeeded", p.Name, callCount(c.examined))
			continue
		}
		doubt := ""
		if c.undecided > 0 {
			doubt = fmt.Sprintf(" and perhaps %d more", c.undecided)
		}
		d.linef("  # - %s  # it would have stopped %s that succeeded%s, such as %s", p.Name, callCount(c.stopped), doubt, c.example)
	}
}
