package engine

import "github.com/decklog/decklog/internal/record/calllog"

// mentionStranded says which rows the store lacks because they were left for another.
func (e *Engine) mentionStranded() {
	o := e.options
	for _, j := range calllog.FindStranded(o.Home.Journals(), e.Store.ID()) {
		o.Log.Warn(j.Notice(o.Home.Hints(o.Config.Path)))
	}
}
